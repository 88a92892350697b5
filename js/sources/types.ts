/** Bytes that may be far away, and too many to hold at once. A string or URL is fetched; under Node it may be a path. */
export type Source = string | URL | Blob | Response | ReadableStream<Uint8Array> | ArrayBuffer | Uint8Array;
