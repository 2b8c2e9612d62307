import type { TimelineRow } from "../../../src/model/wire/web-api.ts";
import { type Palette, toneOf } from "../../state/theme.ts";
import { extentOf, ROW_HEIGHT, type Shape, shapesOf } from "./layout.ts";
import type { Scale } from "./scale.ts";

export const ROW_PADDING = 3;
export const INNER_HEIGHT = ROW_HEIGHT - 2 * ROW_PADDING;

const FONT = "500 10px Inter, system-ui, sans-serif";
const LEAST_LABEL = { width: 20, height: 9 };
const HATCH_PITCH = 7;

type Rectangle = [x: number, y: number, width: number, height: number];

/** Paints one node's row. */
export class Painter {
  constructor(
    private readonly context: CanvasRenderingContext2D,
    private readonly palette: Palette,
    private readonly scale: Scale,
  ) {}

  row(row: TimelineRow): void {
    const { palette, scale } = this;
    Object.assign(this.context, { font: FONT, textBaseline: "middle" });
    for (const { ms } of scale.ticks()) this.fill([Math.round(scale.x(ms)), 0, 1, ROW_HEIGHT], palette.line, 0.6);
    if (row.node.state !== "ready") this.hatch(this.between(scale.nowMs, scale.toMs, 0, 1), palette.quiet, 0.3);
    if (row.crowdedUntil) {
      const crowded = this.between(scale.fromMs, Date.parse(row.crowdedUntil), 0, 1);
      this.fill(crowded, palette.quiet, 0.18);
      this.label(crowded, ["more attempts", "zoom in to see them"], palette.text);
    }
    for (const shape of shapesOf(row)) {
      const [fromMs, toMs] = extentOf(shape, scale.nowMs);
      if (toMs >= scale.fromMs && fromMs <= scale.toMs) this.shape(shape, fromMs, toMs);
    }
  }

  private shape(shape: Shape, fromMs: number, toMs: number): void {
    const { palette, scale } = this;
    const whole = this.between(fromMs, toMs, shape.top, shape.height);
    if (shape.kind === "window") {
      const colour = shape.of.maintenance ? palette.quiet : palette.reserved;
      this.fill(whole, colour, 0.2);
      this.outline(whole, colour);
      this.label(whole, [shape.of.name, shape.of.maintenance ? "maintenance" : shape.of.owner], palette.text);
    } else if (shape.kind === "hold") {
      this.hatch(whole, palette.waiting, 0.4);
      this.outline(whole, palette.waiting);
      this.label(whole, ["held", shape.of.name, shape.of.user], palette.text);
    } else if (shape.of.end !== null) {
      const tone = toneOf(shape.of.state);
      this.fill(whole, palette[tone], tone === "failed" ? 0.7 : 0.36);
      this.label(whole, [shape.of.name], palette.text);
    } else {
      const soFar = this.between(fromMs, scale.nowMs, shape.top, shape.height);
      const words = [shape.of.name, shape.of.user];
      if (scale.nowMs < scale.toMs) this.fill(whole, palette.running, shape.of.limit === null ? 0.1 : 0.24);
      if (scale.nowMs > scale.fromMs) this.fill(soFar, palette.running, 1);
      const toCome = this.between(scale.nowMs, toMs, shape.top, shape.height);
      if (!this.label(soFar, words, palette.surface)) this.label(toCome, words, palette.text);
    }
  }

  /** Cut to the view, and with a hairline between neighbours that are large enough to spare it. */
  private between(fromMs: number, toMs: number, top: number, share: number): Rectangle {
    const left = Math.max(-2, this.scale.x(fromMs));
    const width = Math.min(this.scale.width + 2, this.scale.x(toMs)) - left;
    const height = share * INNER_HEIGHT;
    return [
      left,
      ROW_PADDING + top * INNER_HEIGHT,
      width > 4 ? width - 1 : Math.max(0.75, width),
      height > 4 ? height - 1 : height,
    ];
  }

  private fill(rectangle: Rectangle, fillStyle: string, globalAlpha: number): void {
    Object.assign(this.context, { fillStyle, globalAlpha }).fillRect(...rectangle);
  }

  private outline([x, y, width, height]: Rectangle, strokeStyle: string): void {
    Object.assign(this.context, { strokeStyle, globalAlpha: 0.9 }).strokeRect(
      Math.round(x) + 0.5,
      y + 0.5,
      Math.round(width) - 1,
      height - 1,
    );
  }

  private hatch(rectangle: Rectangle, strokeStyle: string, globalAlpha: number): void {
    const [x, y, width, height] = rectangle;
    const { context } = this;
    context.save();
    context.beginPath();
    context.rect(...rectangle);
    context.clip();
    context.beginPath();
    for (let at = x - height; at < x + width; at += HATCH_PITCH) {
      context.moveTo(at, y + height);
      context.lineTo(at + height, y);
    }
    Object.assign(context, { strokeStyle, globalAlpha }).stroke();
    context.restore();
  }

  /** Writes as many of the words as fit, and says whether any did. */
  private label([x, y, width, height]: Rectangle, words: string[], fillStyle: string): boolean {
    if (width < LEAST_LABEL.width || height < LEAST_LABEL.height) return false;
    const { context } = this;
    const texts = words.map((_, n) => words.slice(0, n + 1).join(" · "));
    const text = texts.findLast((each) => context.measureText(each).width + 6 < width);
    if (text)
      Object.assign(context, { fillStyle, globalAlpha: 0.92 }).fillText(text, Math.max(0, x) + 4, y + height / 2 + 0.5);
    return text !== undefined;
  }
}
