export interface RefusalDetails {
  /** Shown as a list under the message. */
  readonly items?: readonly string[];
  /** The model is sound so far, but a file of its external data is missing. */
  readonly wantsData?: boolean;
}

/** A failure that trying again would not mend: the visitor must change the files or the extents. */
export class Refusal extends Error {
  readonly details: RefusalDetails;

  constructor(message: string, details: RefusalDetails = {}) {
    super(message);
    this.details = details;
  }
}
