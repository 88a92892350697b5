// The arrays and plain objects in which a body may return its tensors.

function isPlain(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return Array.isArray(value) || prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** `root`, and everything inside its arrays and plain objects. */
export function contents(root: unknown): Set<unknown> {
  const found = new Set([root]);
  // A set's iterator also visits what is added meanwhile, and a cycle adds nothing.
  for (const item of found) if (isPlain(item)) for (const child of Object.values(item)) found.add(child);
  return found;
}

/** A copy of the arrays and plain objects in `root`, with `replace` of everything else. Cycles are kept. */
export function mapLeaves(root: unknown, replace: (leaf: unknown) => unknown): unknown {
  if (!isPlain(root)) return replace(root);
  const copies = new Map<unknown, Record<string, unknown>>();
  const copyOf = (item: unknown): unknown => {
    if (!isPlain(item)) return replace(item);
    if (!copies.has(item)) copies.set(item, shallowCopy(item));
    return copies.get(item);
  };
  const result = copyOf(root);
  for (const copy of copies.values()) for (const key of Object.keys(copy)) copy[key] = copyOf(copy[key]);
  return result;
}

function shallowCopy(item: Record<string, unknown>): Record<string, unknown> {
  if (Array.isArray(item)) return Object.assign(item.slice(), item);
  return Object.setPrototypeOf({ ...item }, Object.getPrototypeOf(item) as object | null) as Record<string, unknown>;
}
