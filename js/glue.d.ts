// The build wraps wasm-bindgen's glue in factories, so that each context has an instance of its own.
// `host` holds the functions that the Rust side imports.
declare module '#glue/cpu' {
  export default function bind(host: object): typeof import('#types/cpu');
}
declare module '#glue/threads' {
  export default function bind(host: object): typeof import('#types/threads');
}
declare module '#glue/gpu' {
  export default function bind(host: object): typeof import('#types/gpu');
}
