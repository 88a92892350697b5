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

/** What webgemm throws and rejects with. Only a call that was aborted differs: it gives its signal's reason. */
export class WebGemmError extends Error {
  override readonly name: string = 'WebGemmError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}
