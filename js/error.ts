/** Why a call failed. Later releases may add codes. */
export type ErrorCode =
  | 'invalid-argument'
  | 'shape-mismatch'
  | 'disposed'
  | 'too-large'
  | 'out-of-memory'
  | 'unavailable'
  | 'load-failed'
  | 'device-lost';

/** The only error that webgemm throws or rejects with. */
export class WebGemmError extends Error {
  override readonly name: string = 'WebGemmError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}
