type Brand<Name extends string> = number & { readonly brand: Name };

/** Ids count up from 1 and are never reused. The brands keep one kind from passing for another. */
export type JobId = Brand<"job">;
export type AttemptId = Brand<"attempt">;
export type ReservationId = Brand<"reservation">;

/** Numbers a leader's agent connections in the order that they were opened. */
export type ConnectionId = Brand<"connection">;

/** The SHA-256 of some content, in hexadecimal. */
export type Hash = string;
