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
  placeholders: {
    run: (user) =>
      user.runJob({ command: ["echo", ...Array(100).fill("{}".repeat(1000))], items: ["x".repeat(40_000)] }),
  },
};
