import type { CredentialRecord, RevokedNode, TokenSeeds } from "../../model/base/credentials.ts";
import type { ConnectionId, Hash, JobId } from "../../model/base/ids.ts";
import type { UserRecord } from "../../model/records/user.ts";
import { DependencyIndex } from "./indexes/dependencies.ts";
import type { Job } from "./live/job.ts";
import type { Node } from "./live/node.ts";
import type { Outbox } from "./outbox.ts";
import { Table } from "./table.ts";

/** The tables that have indexes of their own. */

/** Names a secret or a template. No user's name is empty or has a space. */
export function ownedKey({ user, name }: { user: string | null; name: string }): string {
  return `${user ?? ""} ${name}`;
}

export class Users extends Table<string, UserRecord> {
  readonly byToken = new Map<Hash, UserRecord>();

  constructor(outbox: Outbox) {
    super(outbox, ({ name }) => name);
  }

  override add(user: UserRecord): void {
    this.byToken.delete(this.get(user.name)?.tokenHash ?? "");
    super.add(user);
    this.byToken.set(user.tokenHash, user);
  }

  override evict(user: UserRecord): void {
    super.evict(user);
    this.byToken.delete(user.tokenHash);
  }
}

export class Credentials extends Table<string, CredentialRecord> {
  readonly seeds: TokenSeeds = {};
  readonly revokedNodes = new Map<Hash, RevokedNode>();
  /** Every name whose user has been removed, also if it has been given out again. */
  readonly usedNames = new Set<string>();

  constructor(outbox: Outbox) {
    super(outbox, ({ name }) => name);
  }

  override add(record: CredentialRecord): void {
    if ("seed" in record) this.seeds[record.name] = record.seed;
    else if ("user" in record) this.usedNames.add(record.user);
    else this.revokedNodes.set(record.name, record);
    super.add(record);
  }
}

export class Nodes extends Table<string, Node> {
  readonly connections = new Map<ConnectionId, Node>();
  /** The users to whom some node or fleet has been opened by name. */
  namedUsers = new Set<string>();

  constructor(outbox: Outbox) {
    super(outbox, ({ name }) => name);
  }
}

/** A job that ends stays among the `unsaved`, where the rest of its batch can still find it. */
export class Jobs extends Table<JobId, Job> {
  readonly byUser = new Map<string, { jobs: number; bytes: number }>();
  readonly dependencies = new DependencyIndex();
  /** Those under which something has changed, to be settled before the batch ends. */
  readonly unsettled = new Set<Job>();
  /** Those that have nominations. */
  readonly nominated = new Set<Job>();

  constructor(outbox: Outbox) {
    super(outbox, ({ record }) => record.id);
  }
}
