export interface TransferOptions {
  /** Told how many of a bundle's bytes have moved. It starts again from 0 after a broken connection. */
  onProgress?(bytes: number, total: number): void;
}

export async function* withProgress(
  source: AsyncIterable<Buffer>,
  total: number,
  options: TransferOptions,
): AsyncGenerator<Buffer> {
  let bytes = 0;
  for await (const piece of source) {
    bytes += piece.length;
    options.onProgress?.(bytes, total);
    yield piece;
  }
}
