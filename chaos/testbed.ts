import pg from "pg";
import { TestCluster } from "../test/support/cluster.ts";
import { type Postgres, startPostgres } from "../test/support/postgres.ts";
import type { Relay } from "../test/support/relay.ts";
import type { TestServer } from "../test/support/server.ts";
import { until } from "../test/support/until.ts";

export const NODES = ["n1", "n2", "n3", "n4"];
export const NODE_SIZE = { cpus: 3, gpus: 2 };
export const LEASE_MS = 1500;
const NODE_TIMEOUT_MS = 3000;

const SERVERS = 3;

const WAITING_WRITERS = `SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid)
  WHERE NOT granted AND mode = 'RowExclusiveLock' AND relation = 'berth.attempts'::regclass`;

/** Three servers on one PostgreSQL, and some agents, with a relay on every link so that any can be cut. */
export class Testbed {
  readonly cluster = new TestCluster();
  private readonly databaseLinks = new Map<TestServer, Relay>();
  private readonly agentLinks = new Map<string, Relay[]>();
  private database: { postgres: Postgres; url: string } | undefined;

  async start(): Promise<void> {
    const { cluster } = this;
    const postgres = await startPostgres();
    cluster.defer(() => postgres.stop());
    this.database = { postgres, url: await postgres.createDatabase() };
    for (let number = 1; number <= SERVERS; number++) await this.addServer(`server-${number}`);
    const addAgent = async (name: string): Promise<void> => {
      const links = await Promise.all(cluster.servers.map(({ port }) => cluster.relay(port)));
      this.agentLinks.set(name, links);
      await cluster.addAgent(name, { ...NODE_SIZE, server: links.map(({ url }) => url).join(",") });
    };
    await Promise.all(NODES.map(addAgent));
  }

  get postgres(): Postgres {
    return this.started().postgres;
  }

  databaseLinkOf(server: TestServer): Relay {
    return this.databaseLinks.get(server) as Relay;
  }

  serverLinksOf(node: string): Relay[] {
    return this.agentLinks.get(node) ?? [];
  }

  /**
   * Runs `inject` on a server whose commit PostgreSQL has received and not yet carried out. A lock on a table holds
   * the commit there, PostgreSQL says whose it is, and it goes on when `inject` is done.
   */
  async duringCommit(inject: (server: TestServer) => Promise<void>): Promise<TestServer> {
    const { postgres, url } = this.started();
    const lock = new pg.Client(url).on("error", () => undefined);
    await lock.connect();
    try {
      await lock.query("BEGIN; LOCK TABLE berth.attempts IN EXCLUSIVE MODE");
      const committer = async (): Promise<TestServer | undefined> => {
        const [writer] = await postgres.query(WAITING_WRITERS, url);
        return this.cluster.servers.find(({ name }) => name === writer?.application_name);
      };
      const server = await until(committer, { what: "a commit to arrive" });
      await inject(server);
      return server;
    } finally {
      await lock.end();
    }
  }

  private async addServer(name: string): Promise<void> {
    const link = await this.cluster.relay(this.postgres.port);
    const url = Object.assign(new URL(this.started().url), { port: link.port, search: `application_name=${name}` });
    const server = await this.cluster.addServer({
      database: url.href,
      blobs: this.cluster.sandbox.path("blobs"),
      lease: `${LEASE_MS}ms`,
      nodeTimeout: `${NODE_TIMEOUT_MS}ms`,
    });
    this.databaseLinks.set(server, link);
  }

  private started(): { postgres: Postgres; url: string } {
    if (!this.database) throw new Error("the testbed has not been started");
    return this.database;
  }
}
