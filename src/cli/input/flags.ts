import { InvalidArgumentError } from "commander";
import { parseDuration, parseSize } from "../../model/base/quantities.ts";
import { parseRanges } from "../../model/base/ranges.ts";
import { InputError } from "../../model/base/refusal.ts";
import { JOB_STATES, TASK_STATES } from "../../model/base/states.ts";
import { parseTime } from "../../model/base/times.ts";

/** Readers of flags' values. Commander adds the flag's name to their error messages. */

export function flagValue<Value>(parse: (text: string) => Value): (text: string) => Value {
  return (text) => {
    try {
      return parse(text);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      throw new InvalidArgumentError(`${error.message.charAt(0).toUpperCase()}${error.message.slice(1)}.`);
    }
  };
}

export const duration = flagValue(parseDuration);
export const size = flagValue(parseSize);
export const time = flagValue((text) => new Date(parseTime(text, Date.now())).toISOString());

export const range = flagValue((text) => {
  parseRanges(text);
  return text;
});

export function integer(least: number, most = 2 ** 31 - 1): (text: string) => number {
  return (text) => {
    if (/^[+-]?\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}

export function cpuCount(text: string): number {
  if (/^(\d+\.?\d*|\.\d+)$/.test(text) && Number(text) >= 0.001 && Number(text) <= 1_000_000) return Number(text);
  throw new InvalidArgumentError("Give a number of CPUs from 0.001 to 1000000, such as 4 or 0.5.");
}

/** Joined by commas, repeated, or both. */
export function list(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(",").flatMap((entry) => entry.trim() || [])];
}

function statesAmong<State extends string>(known: readonly State[]): (text: string, earlier?: State[]) => State[] {
  return (text, earlier = []) => {
    const named = list(text) as State[];
    if (named.length > 0 && named.every((state) => known.includes(state))) return [...earlier, ...named];
    throw new InvalidArgumentError(`The states are ${known.join(", ")}.`);
  };
}

export const states = statesAmong(JOB_STATES);
export const taskStates = statesAmong(TASK_STATES);

/** A repeated `NAME=VALUE`. */
export function assignment(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const at = text.indexOf("=");
  if (at < 1) throw new InvalidArgumentError("Write it as NAME=VALUE.");
  return { ...earlier, [text.slice(0, at)]: text.slice(at + 1) };
}

/** Leaves out the flags that were not given, so that spreading the rest overrides nothing else. */
export function given<Fields extends object>(fields: Fields): Partial<Fields> {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as Partial<Fields>;
}

export function matching(pattern: RegExp, advice: string): (text: string) => string {
  return (text) => {
    if (!pattern.test(text)) throw new InvalidArgumentError(advice);
    return text;
  };
}
