import type { StepView } from "../../../src/model/wire/workflow-views.ts";

/** A loop shows this many of its items, those that need a look first, and one box for the rest. */
const MOST_ITEMS = 6;
const URGENCY = ["failed", "suspended", "running", "stopping", "pending"];

/** With neither a step nor a rest, it is a point at which many arrows meet. */
export interface Box {
  id: string;
  step?: StepView;
  rest?: StepView[];
}

/** Where the arrows into a part of the graph arrive, and where those out of it leave. */
interface Ends {
  heads: string[];
  tails: string[];
}

/** Flattens a workflow's tree of steps into one graph of what waits for what. */
export class Flow {
  readonly boxes: Box[] = [];
  readonly arrows: [from: string, to: string][] = [];
  private readonly children = new Map<number | null, StepView[]>();

  constructor(steps: readonly StepView[]) {
    for (const step of steps.filter(({ superseded }) => !superseded)) {
      const siblings = this.children.get(step.parent) ?? [];
      this.children.set(step.parent, siblings);
      siblings.push(step);
    }
    this.inSeries((this.children.get(null) ?? []).map((step) => this.add(step)));
  }

  private add(step: StepView): Ends {
    const children = this.children.get(step.number) ?? [];
    const calls = children.filter(({ slot }) => slot !== null);
    const body = calls.length === 0 ? this.box({ id: `step ${step.number}`, step }) : this.body(step, calls);
    return this.inSeries([body, ...children.filter(({ slot }) => slot === null).map((handler) => this.add(handler))]);
  }

  private body({ kind, number }: StepView, calls: StepView[]): Ends {
    if (kind === "graph") return this.graph(calls);
    if (kind === "stages") {
      const stages = [...new Set(calls.map(({ stage }) => stage))];
      return this.inSeries(
        stages.map((stage) => sideBySide(calls.filter((call) => call.stage === stage).map((call) => this.add(call)))),
      );
    }
    const urgency = ({ state }: StepView): number =>
      URGENCY.includes(state) ? URGENCY.indexOf(state) : URGENCY.length;
    const shown = calls.toSorted((a, b) => urgency(a) - urgency(b));
    const rest = calls.length > MOST_ITEMS + 1 ? shown.splice(MOST_ITEMS) : [];
    const items = shown.sort((a, b) => a.number - b.number).map((item) => this.add(item));
    return sideBySide(rest.length > 0 ? [...items, this.box({ id: `rest ${number}`, rest })] : items);
  }

  private graph(calls: StepView[]): Ends {
    const bySlot = new Map(calls.map((call) => [call.slot, this.add(call)]));
    const needed = new Set<number | null>(calls.flatMap(({ needs }) => needs));
    const ends: Ends = { heads: [], tails: [] };
    for (const { slot, needs } of calls) {
      const own = bySlot.get(slot) as Ends;
      const before = needs.flatMap((need) => bySlot.get(need)?.tails ?? []);
      if (before.length > 0) this.join(before, own.heads);
      else ends.heads.push(...own.heads);
      if (!needed.has(slot)) ends.tails.push(...own.tails);
    }
    return ends;
  }

  private inSeries(parts: Ends[]): Ends {
    for (const [n, part] of parts.slice(1).entries()) this.join((parts[n] as Ends).tails, part.heads);
    return { heads: parts[0]?.heads ?? [], tails: parts.at(-1)?.tails ?? [] };
  }

  private join(tails: string[], heads: string[]): void {
    if (tails.length > 1 && heads.length > 1) {
      const point = this.box({ id: `point ${this.boxes.length}` });
      this.join(tails, point.heads);
      this.join(point.tails, heads);
    } else for (const from of tails) for (const to of heads) this.arrows.push([from, to]);
  }

  private box(box: Box): Ends {
    this.boxes.push(box);
    return { heads: [box.id], tails: [box.id] };
  }
}

function sideBySide(parts: Ends[]): Ends {
  return { heads: parts.flatMap(({ heads }) => heads), tails: parts.flatMap(({ tails }) => tails) };
}
