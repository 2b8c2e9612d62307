import { InputError } from "../../model/base/refusal.ts";

/** An InputError that already says where. */
export class FileError extends InputError {}

/** A file's text must not reach a terminal as an escape sequence. */
function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}]|[^\S ]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

/** The file being read: it puts its name and a line before every message, and gathers the warnings. */
export class Source {
  private readonly noted = new Map<string, number>();
  private subject = "";

  constructor(readonly name: string) {}

  get warnings(): string[] {
    return [...this.noted].sort((a, b) => a[1] - b[1]).map(([message]) => message);
  }

  locate(line: number, message: string): string {
    return printable(`${this.name}:${line}: ${this.subject}${message}`);
  }

  fail(line: number, message: string): never {
    throw new FileError(this.locate(line, message));
  }

  withSubject<T>(subject: string, read: () => T): T {
    const outer = this.subject;
    this.subject = `${subject}: `;
    try {
      return read();
    } finally {
      this.subject = outer;
    }
  }

  warn(line: number, message: string): void {
    this.noted.set(printable(`${this.name}:${line}: ${message}`), line);
  }
}
