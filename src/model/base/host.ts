/** What protocol logic needs from the machine. Production passes the real thing, the simulator a virtual one. */

export type Cancel = () => void;

export interface Clock {
  /** Milliseconds since 1970. May jump either way. */
  wallMs(): number;
  /** Never jumps, stands still while the machine sleeps, and is the same for every process of one boot. */
  monotonicMs(): number;
  /** Runs `action` after `delayMs` of monotonic time, however long; with 0, once pending I/O has been seen to. */
  after(delayMs: number, action: () => void): Cancel;
}

/** What a server needs to tell a jump of the wall clock from time that has passed. */
export interface BootClock extends Clock {
  /** Like `monotonicMs`, but it goes on while the machine sleeps. */
  bootMs(): number;
  /** Readings of `bootMs` can be compared only if this was the same for both. */
  bootId(): string;
}

/** The sending end of a connection that delivers messages in order until it breaks. Sending never fails. */
export interface Link<Message> {
  send(message: Message): void;
  /** What has been sent and has yet to leave this process, where that is known. */
  backlogBytes?(): number;
  close(): void;
}

/** The receiving end. `closed` is called at most once, and nothing is received after it. */
export interface Peer<Message> {
  receive(message: Message): void;
  closed(): void;
}

/** The part of pino that Berth uses. */
export interface Log {
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}
