import {
  agentLabels,
  type Blocks,
  type ElasticSpec,
  fleetSpecSchema,
  type ProviderSpec,
} from "../../model/fleet/spec.ts";
import type { SshFleet } from "../../model/fleet/ssh-hosts.ts";
import { cannotRun, type ReadContext } from "../syntax/context.ts";
import type { Field } from "../syntax/field.ts";
import { accepted, each, ignored, readFields, type Table, validate } from "../syntax/table.ts";
import { cloudOnly, OFFER_FIELDS, stableName } from "../task/job.ts";
import { ELASTIC_DEFAULTS, ELASTIC_FIELDS, type ElasticDraft } from "./elastic.ts";
import { readBlocks, readSshFleet } from "./ssh.ts";

interface Common {
  blocks: Blocks;
  labels: Record<string, string>;
}

const COMMON_FIELDS: Table<Common> = {
  ...accepted("type name"),
  blocks: (field) => ({ blocks: readBlocks(field) }),
  labels: (field) => {
    const labels = field.record((value) => value.text());
    return { labels: validate(agentLabels, labels, field) };
  },
  placement: (field) => {
    if (field.choice(["any", "cluster"]) === "cluster")
      field.warn("ignored: a gang may span any nodes; its fleets field keeps it to these");
  },
  ...OFFER_FIELDS,
  reservation: cloudOnly,
  tags: ignored("they mark a cloud's resources; labels marks nodes"),
  retry: ignored("an instance that fails is always made again, after a pause"),
};

/** What `berth check` reports for a fleet that names none. No server would accept it. */
const NO_PROVIDER: ProviderSpec = { type: "command", create: [], list: [], destroy: [] };

/** dstack's default surprises those who know agents started by hand, which share their node. */
function oneBlock(whole: Field): Blocks {
  whole.warn(
    "blocks is not set, so a host runs one task at a time, however small; " +
      "blocks: shared lets each task take what it asks for, and blocks: 1 says that you mean it",
  );
  return 1;
}

function readSsh(whole: Field, config: Field, context: ReadContext): SshFleet {
  const elasticOnly = ignored("these hosts exist already, and are never made or destroyed");
  const contradicts = (field: Field): never => field.fail("cannot stand beside ssh_config, whose hosts exist already");
  const { blocks, labels, env } = readFields<Common & { env: Field }>(whole, {
    ...COMMON_FIELDS,
    ssh_config: () => ({}),
    env: (field) => ({ env: field }),
    sudo: (field) => field.fail("belongs under ssh_config, or under one of its hosts"),
    ...each("nodes provider", contradicts),
    ...each("resources idle_duration join_timeout", elasticOnly),
  });
  return { ...readSshFleet(config, env, () => blocks ?? oneBlock(whole), context), labels };
}

function readElastic(whole: Field, context: ReadContext): ElasticSpec {
  const { arch, ...draft } = readFields<Common & ElasticDraft>(whole, {
    ...COMMON_FIELDS,
    ...ELASTIC_FIELDS,
    ssh_config: () => ({}),
    env: ignored("only SSH hosts take it, as in dstack"),
  });
  if (draft.max === undefined) whole.fail("a fleet needs ssh_config, for existing hosts, or nodes and a provider");
  if (!draft.provider) {
    const advice = "add provider: local, or the commands that create, list and destroy one";
    cannotRun(whole, context, `the fleet names no provider, so nothing can make its instances; ${advice}`);
  }
  const { blocks = oneBlock(whole), provider = { type: "local" } } = draft;
  const labels = { ...(arch && { arch }), ...draft.labels };
  const spec = { kind: "elastic", ...ELASTIC_DEFAULTS, ...draft, provider, blocks, labels };
  const valid = validate(fleetSpecSchema, spec, whole) as ElasticSpec;
  return draft.provider ? valid : { ...valid, provider: NO_PROVIDER };
}

/** Reads `type: fleet`: hosts that exist, or instances that a provider makes. */
export function readFleet(whole: Field, context: ReadContext): { name: string; fleet: SshFleet | ElasticSpec } {
  const config = whole.given("ssh_config");
  const fleet = config ? readSsh(whole, config, context) : readElastic(whole, context);
  return { name: stableName(whole, "fleet", context), fleet };
}
