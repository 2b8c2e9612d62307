import type { Load } from "../load.ts";

/** Small submissions that become large on their way to a process. */
export const EXPANSION_LOADS: Record<string, Load> = {
  grid: {
    run: (user) =>
      user.runJob({
        command: ["true"],
        each: { large: ["x".repeat(3_000_000)], turn: Array.from({ length: 48 }, (_, turn) => `${turn}`) },
      }),
  },
  // Each value is short enough to be a variable, so only their sum is large.
  environments: {
    run: (user) =>
      user.runJob({
        command: ["true"],
        env: Object.fromEntries(Array.from({ length: 15 }, (_, number) => [`V${number}`, "x".repeat(100_000)])),
        array: "1-10000",
      }),
  },
  placeholders: {
    run: (user) =>
      user.runJob({ command: ["echo", ...Array(100).fill("{}".repeat(1000))], items: ["x".repeat(40_000)] }),
  },
};
