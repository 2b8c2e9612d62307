type Source = AsyncIterable<Buffer> | Iterable<Buffer>;

/** Reads a stream by counts of bytes, however its source has cut it into pieces. */
export class ByteReader {
  private readonly pieces: AsyncIterator<Buffer> | Iterator<Buffer>;
  private rest: Buffer = Buffer.alloc(0);

  /** `cutShort` makes the error for a stream that ends before the bytes that were asked for. */
  constructor(
    source: Source,
    private readonly cutShort: () => Error,
  ) {
    this.pieces = Symbol.asyncIterator in source ? source[Symbol.asyncIterator]() : source[Symbol.iterator]();
  }

  async atEnd(): Promise<boolean> {
    while (this.rest.length === 0) {
      const next = await this.pieces.next();
      if (next.done) return true;
      this.rest = next.value;
    }
    return false;
  }

  async *stream(bytes: number): AsyncGenerator<Buffer> {
    for (let left = bytes; left > 0; ) {
      if (await this.atEnd()) throw this.cutShort();
      const piece = this.rest.subarray(0, left);
      this.rest = this.rest.subarray(piece.length);
      left -= piece.length;
      yield piece;
    }
  }

  async read(bytes: number): Promise<Buffer> {
    const pieces: Buffer[] = [];
    for await (const piece of this.stream(bytes)) pieces.push(piece);
    return Buffer.concat(pieces);
  }

  async skip(bytes: number): Promise<void> {
    for await (const _ of this.stream(bytes));
  }

  /** Lets a source that checks itself at its end do so. */
  async skipRest(): Promise<void> {
    while (!(await this.atEnd())) this.rest = Buffer.alloc(0);
  }

  async close(): Promise<void> {
    await this.pieces.return?.();
  }
}
