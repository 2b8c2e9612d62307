/** A number of bytes that are lent in the order in which they were asked for. */
export class MemoryBudget {
  private readonly waiting: { bytes: number; grant(): void }[] = [];

  constructor(private freeBytes: number) {}

  /** `bytes` must not exceed the whole budget. */
  take(bytes: number): Promise<void> {
    return new Promise((grant) => {
      this.waiting.push({ bytes, grant });
      this.giveBack(0);
    });
  }

  giveBack(bytes: number): void {
    this.freeBytes += bytes;
    for (let first = this.waiting[0]; first && first.bytes <= this.freeBytes; first = this.waiting[0]) {
      this.waiting.shift();
      this.freeBytes -= first.bytes;
      first.grant();
    }
  }
}
