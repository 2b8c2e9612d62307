/** A page holds one code for each task, and is stored as runs: "3s1f2r" is 3 succeeded, 1 failed, 2 running. */

export const TASKS_PER_PAGE = 1024;

/** A code is a place in this list, so that a fresh array of zeros is all pending. */
export const PAGE_STATES = ["pending", "running", "succeeded", "failed", "cancelled"] as const;

export type PageState = (typeof PAGE_STATES)[number];

const LETTERS = "prsfc";

export function pageLength(taskCount: number, page: number): number {
  return Math.min(TASKS_PER_PAGE, taskCount - page * TASKS_PER_PAGE);
}

export function encodePage(codes: Uint8Array): string {
  let text = "";
  for (let start = 0, end = 1; start < codes.length; start = end++) {
    while (codes[end] === codes[start]) end++;
    text += `${end - start}${LETTERS[codes[start] as number]}`;
  }
  return text;
}

export function decodePage(text: string, length: number): Uint8Array {
  const codes = new Uint8Array(length);
  let start = 0;
  for (const [, run, letter] of text.matchAll(/(\d+)(\D)/g)) {
    codes.fill(LETTERS.indexOf(letter as string), start, start + Number(run));
    start += Number(run);
  }
  return codes;
}
