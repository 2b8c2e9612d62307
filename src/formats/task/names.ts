import { hostLikeName } from "../../model/base/names.ts";
import type { ReadContext } from "../syntax/context.ts";
import type { Field } from "../syntax/field.ts";
import { validate } from "../syntax/table.ts";

/** `train` for `jobs/train.dstack.yml`. */
export function nameAfterFile({ fileName }: ReadContext): string | undefined {
  return /(\w[\w.-]{0,99}?)(?:\.dstack)?\.(?:ya?ml|json)$/.exec(fileName.slice(-200))?.[1];
}

/** A service or a fleet is updated by its name, so where dstack would make one up, it must be the same each time. */
export function stableName(whole: Field, type: string, context: ReadContext): string {
  const given = whole.given("name");
  if (given) return validate(hostLikeName, given.text().trim(), given);
  const words = nameAfterFile(context)?.toLowerCase().replace(/[._]/g, "-");
  const name = hostLikeName.safeParse(words).data ?? type;
  whole.warn(`this ${type} has no name, so it is called ${name}, and replaces any ${type} of that name`);
  return name;
}
