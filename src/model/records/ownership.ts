import type { UserRecord } from "./user.ts";

/** A name can be given to a new person once its user has been removed, so the name alone never proves ownership. */

/** The jobs up to this id that bear the user's name are those of an earlier person. */
export function lastJobBefore({ added }: UserRecord): number {
  return added?.lastJob ?? 0;
}

export function owns(user: UserRecord, job: { id: number; user: string }): boolean {
  return user.name === job.user && job.id > lastJobBefore(user);
}

/** Output, commands, environments, items, and all messages that may quote them are inside a job. */
export function maySeeInside(user: UserRecord, job: { id: number; user: string }): boolean {
  return user.admin || owns(user, job);
}

/** A job's owner, as a message calls them for a user who does not own it. */
export function ownerFor(user: UserRecord, job: { user: string }): string {
  return user.name === job.user ? `an earlier user named ${job.user}` : job.user;
}

/** Stands for one person in whatever is derived or signed for them. No name has a space. */
export function personKey({ name, added }: UserRecord): string {
  return added ? `${name} ${added.seq}` : name;
}

/** What those who had a name before its present user are called. No user can be given it. */
export function earlierUser(name: string): string {
  return `${name} (earlier)`;
}
