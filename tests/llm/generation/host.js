// The context that these tests run on, and ways to read a generation.
export { ctx, openContext, typedError } from '../../context.js';

export async function piecesOf(generation) {
  const pieces = [];
  for await (const piece of generation) pieces.push(piece);
  return pieces;
}

export const textOf = async (generation) => (await piecesOf(generation)).join('');

export async function summaryOf(generation) {
  await piecesOf(generation);
  return generation.summary;
}

export const tokensOf = async (generation) => (await summaryOf(generation)).tokens;
