import type { Container } from "../../model/job/environment-spec.ts";
import type { Field } from "../syntax/field.ts";
import { readFields, type Table } from "../syntax/table.ts";
import { interpolate } from "./interpolation.ts";

export type Volume = NonNullable<Container["volumes"]>[number];

const VOLUME_NAME = /^[A-Za-z0-9][\w.-]{0,127}$/;

/** A runtime splits its description of a mount at colons and commas, and takes the rest for options. */
function mountPath(field: Field, path = field.text()): string {
  if (!path.startsWith("/")) field.fail(`${JSON.stringify(path)} must be an absolute path`);
  if (/[:,"\p{Cc}]/u.test(path)) field.fail("a path cannot hold a colon, a comma, a quote or a control character");
  return path.replace(/(?<=[^/])\/+$/, "");
}

function volumeName(field: Field, text = field.text()): string {
  const name = interpolate(text, field, (reference) =>
    reference.startsWith("dstack.")
      ? field.fail("not supported: a volume for each rank; each node has its own volume of a name")
      : undefined,
  );
  if (!VOLUME_NAME.test(name)) field.fail(`${JSON.stringify(name)} is neither an absolute path nor a volume's name`);
  field.warn(`the volume ${name} is kept on each node separately, and starts empty there`);
  return name;
}

const VOLUME_FIELDS: Table<Volume> = {
  name: (field) => {
    const [first = field.fail("must not be empty"), second] = field.items();
    second?.warn("volumes have no regions, so the first of these is used");
    return { source: volumeName(first) };
  },
  instance_path: (field) => ({ source: mountPath(field) }),
  path: (field) => ({ target: mountPath(field) }),
  optional: (field) => ({ optional: field.boolean() }),
};

/** `SOURCE:/path`, or a mapping of `name` or `instance_path`, `path` and `optional`. */
export function readVolume(field: Field): Volume {
  if (field.kind === "map") {
    const { source, target, optional } = readFields(field, VOLUME_FIELDS);
    if (!source || !target) return field.fail("a volume needs a path, and a name or an instance_path");
    return { source, target, optional };
  }
  const [source, target, ...options] = field.text().trim().split(":");
  if (!source || !target) return field.fail("write a volume as /node/path:/path or NAME:/path");
  if (options.length > 0) field.fail(`not supported: options of a mount, such as :${options[0]}`);
  return {
    source: source.startsWith("/") ? mountPath(field, source) : volumeName(field, source),
    target: mountPath(field, target),
  };
}
