/** Why a task cannot start, in words for its owner. The exit codes are a shell's. */
export class Unstartable extends Error {
  constructor(
    message: string,
    readonly exitCode: 126 | 127 | null = null,
  ) {
    super(message);
  }
}

const LONGEST_QUOTE = 300;

/** A user's text, made safe to show and short enough to store. */
export function quoted(text: string): string {
  return JSON.stringify(text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}…` : text);
}
