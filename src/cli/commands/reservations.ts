import { type Command, Option } from "commander";
import { InputError } from "../../model/base/refusal.ts";
import { TimeZone } from "../../model/base/time-zone.ts";
import { parseTime } from "../../model/base/times.ts";
import { counted } from "../../model/base/words.ts";
import type { Repeat, ReservationChange } from "../../model/reservation/spec.ts";
import type { ReservationView } from "../../model/wire/views.ts";
import { describeAmounts, firstFew, localTime } from "../../wording/values.ts";
import { type ClientOptions, clientCommand, connect } from "../connection/connect.ts";
import { assignment, cpuCount, duration, flagValue, given, integer, list, size } from "../input/flags.ts";
import { jobIds } from "../jobs/selection.ts";
import { report } from "../terminal/output.ts";
import { type Column, printTable, stateColour } from "../terminal/table.ts";

interface TermOptions extends ClientOptions, Omit<ReservationChange, "repeat" | "durationMs" | "start"> {
  start?: string;
  duration?: number;
  repeat?: string;
  until?: string;
  timeZone?: string;
}

function holds({ nodes, resources }: ReservationView): string {
  return resources ? `${describeAmounts(resources)} on ${firstFew(nodes)}` : firstFew(nodes);
}

function allowedUsers({ maintenance, owner, users, groups }: ReservationView): string {
  return maintenance ? "maintenance" : firstFew([...new Set([owner, ...users]), ...groups.map((group) => `@${group}`)]);
}

function recurrence({ repeat, windows }: ReservationView): string | null {
  return repeat && `${repeat.cron} ${repeat.timeZone} (${counted(windows, "window")} left)`;
}

export function describeReservation(reservation: ReservationView): string {
  const { name, state, start, end, repeat } = reservation;
  const window = `from ${localTime(start)} to ${localTime(end)}${repeat ? `, repeating ${recurrence(reservation)}` : ""}`;
  return `reservation ${name} is ${state}: ${holds(reservation)}, ${window}`;
}

const COLUMNS: Column<ReservationView>[] = [
  { title: "NAME", value: (reservation) => reservation.name },
  {
    title: "STATE",
    value: ({ state, degraded }) => (degraded ? `${state}, degraded` : state),
    colour: (reservation) => (reservation.degraded ? "red" : stateColour(reservation)),
  },
  { title: "START", value: (reservation) => localTime(reservation.start) },
  { title: "END", value: (reservation) => localTime(reservation.end) },
  { title: "HOLDS", value: holds },
  { title: "FOR", value: allowedUsers },
  { title: "REPEATS", value: recurrence, optional: true },
  { title: "JOBS", value: (reservation) => firstFew(reservation.jobs), optional: true },
];

const zone = flagValue((name) => new TimeZone(name).name);

const NONE = "No reservations. Make one with: berth reserve --name NAME --start +1h --duration 2h --nodes 1";

export function register(program: Command): void {
  const reserving = clientCommand(program, "reserve", "reserve nodes, or part of one, for a window of time");
  withTerms(reserving.requiredOption("--name <name>", "what jobs will give as --reservation")).action(reserve);
  clientCommand(program, "reservations", "list reservations")
    .option("-a, --all", "those that have ended too")
    .action(async (options: ClientOptions & { all?: boolean }) => {
      const reservations = await (await connect(options)).reservations({ all: options.all });
      await report(options, reservations, () => printTable(reservations, COLUMNS, NONE));
    });

  const reservation = program.command("reservation").description("change or cancel a reservation, or bind jobs to it");
  withTerms(clientCommand(reservation, "change <name>", "change the terms that are given; if refused, nothing changes"))
    .option("--no-maintenance", "no longer for maintenance")
    .option("--no-remove-on-idle", "keep it although it is idle")
    .action(change);
  clientCommand(reservation, "cancel <name>", "give a reservation up").action(
    async (name: string, options: ClientOptions) => {
      await report(options, await (await connect(options)).cancelReservation(name), `reservation ${name} is cancelled`);
    },
  );
  registerBinding(reservation, "bind", "make jobs run in a reservation", "bound to");
  registerBinding(reservation, "unbind", "make bound jobs ordinary ones", "unbound from");
}

function registerBinding(parent: Command, verb: "bind" | "unbind", description: string, done: string): void {
  clientCommand(parent, `${verb} <name> <id...>`, description).action(
    async (name: string, refs: string[], options: ClientOptions) => {
      const berth = await connect(options);
      const ids = await jobIds(berth, refs);
      await report(options, await berth[verb](name, ids), `job ${firstFew(ids)} ${done} reservation ${name}`);
    },
  );
}

function withTerms(command: Command): Command {
  const target = (flags: string, description: string): Option => {
    const option = new Option(flags, description);
    return option.conflicts(["nodes", "hosts", "allNodes", "cpus"].filter((name) => name !== option.attributeName()));
  };
  return command
    .option("--start <time>", '"2027-01-05 09:00", +2m, now, or earliest for the first window that is free')
    .option("--duration <duration>", "such as 90m or 2h", duration)
    .addOption(target("--nodes <n>", "this many whole nodes").argParser(integer(1)))
    .addOption(target("--hosts <names>", "these whole nodes").argParser(list))
    .addOption(target("--all-nodes", "every node"))
    .addOption(target("--cpus <n>", "this much of one node").argParser(cpuCount))
    .option("--gpus <n>", "with --cpus", integer(0))
    .option("--memory <size>", "with --cpus", size)
    .option("--on <label=value>", "choose among nodes with this label", assignment)
    .option("--users <names>", "who may use it, besides you", list)
    .option("--groups <names>", "the groups that may use it", list)
    .option("--maintenance", "nothing runs in it")
    .option("--repeat <cron>", 'open a window at each match of "0 9 * * 2", from --start to --until')
    .option("--until <time>", "when repeating ends")
    .option(
      "--time-zone <zone>",
      "of --repeat, --start and --until, such as Europe/Paris (default: this machine's)",
      zone,
    )
    .option("--remove-on-idle", "end it early once its jobs have ended")
    .option("--preempt", "for administrators: requeue the work that is in the way");
}

function instant(text: string, timeZone: string | undefined): string {
  return new Date(parseTime(text, Date.now(), timeZone)).toISOString();
}

function terms(options: TermOptions, current?: Repeat | null): ReservationChange {
  const { start, nodes, hosts, allNodes, cpus, gpus, memory, on, users, groups } = options;
  const { maintenance, removeOnIdle, preempt } = options;
  const timeZone = options.timeZone ?? current?.timeZone;
  return given({
    ...{ nodes, hosts, allNodes, cpus, gpus, memory, on, users, groups, maintenance, removeOnIdle, preempt },
    start: start === undefined || start === "now" || start === "earliest" ? start : instant(start, timeZone),
    durationMs: options.duration,
    repeat: repeatOf(options, current),
  });
}

function repeatOf(options: TermOptions, current: Repeat | null | undefined): Repeat | undefined {
  if ((options.repeat ?? options.until ?? (current ? options.timeZone : undefined)) === undefined) return undefined;
  const timeZone = options.timeZone ?? current?.timeZone ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
  const cron = options.repeat ?? current?.cron;
  const until = options.until === undefined ? current?.until : instant(options.until, timeZone);
  if (cron === undefined || until === undefined) throw new InputError("--repeat and --until go together; give both");
  return { cron, timeZone, until };
}

async function reserve(options: TermOptions & { name: string }): Promise<void> {
  const { start = options.repeat ? "now" : undefined, durationMs, ...rest } = terms(options);
  if (start === undefined) throw new InputError("say when it opens: --start TIME, now or earliest");
  if (durationMs === undefined) throw new InputError("say how long it lasts: --duration, such as 2h");
  if ((rest.nodes ?? rest.hosts ?? rest.allNodes ?? rest.cpus) === undefined) {
    throw new InputError("say what to reserve: --nodes N, --hosts A,B, --all-nodes or --cpus N");
  }
  const reservation = await (await connect(options)).reserve({ name: options.name, start, durationMs, ...rest });
  await report(options, reservation, describeReservation(reservation));
}

async function change(name: string, options: TermOptions): Promise<void> {
  const berth = await connect(options);
  const current = (await berth.reservations()).find((reservation) => reservation.name === name);
  const changes = terms(options, current?.repeat);
  if (Object.keys(changes).length === 0) throw new InputError("say what to change, such as --start or --duration");
  const reservation = await berth.changeReservation(name, changes);
  await report(options, reservation, describeReservation(reservation));
}
