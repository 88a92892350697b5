// The tokens that llama.cpp knows by their spelling, since many files do not say what they are for.

const spellings = (...lines: string[]): ReadonlySet<string> => new Set(lines.join(' ').split(' '));

/** These end a text or a turn. In a model of code, they start another file. */
const ENDS = spellings(
  '</s> <eos> <|endoftext|> <|end_of_text|> <｜end▁of▁sentence｜> [EOS]',
  '<|im_end|> <|eot_id|> <|eom_id|> <|end|> <end_of_turn> <end_of_utterance> <EOT> _<EOT> [EOT]',
  '<|file_sep|> <|repo_name|> <|fim_repo|> <fim-repo> <reponame> <REPO> <|fim_pad|> <fim_pad> <fim-pad> <PAD> [PAD]',
);

/** These mark the parts of a prompt that fills in the middle. */
const INFILL = spellings(
  '<|fim_prefix|> <fim_prefix> <fim-prefix> <｜fim▁begin｜> <PRE> ▁<PRE>',
  '<|fim_suffix|> <fim_suffix> <fim-suffix> <｜fim▁hole｜> <SUF> ▁<SUF>',
  '<|fim_middle|> <fim_middle> <fim-middle> <｜fim▁end｜> <MID> ▁<MID>',
);

export const isKnownEnd = (spelling: string): boolean => ENDS.has(spelling);

/** Whether a token is special, whatever its file says. */
export const isKnownSpecial = (spelling: string): boolean => ENDS.has(spelling) || INFILL.has(spelling);

/** Whether an added token is shaped like a template's markup. Some files, such as Phi-3's, do not call those special. */
export const looksSpecial = (spelling: string): boolean => /^<([|｜].*[|｜]|start_of_turn)>$/.test(spelling);
