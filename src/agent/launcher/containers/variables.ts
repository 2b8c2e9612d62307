import { Unstartable } from "../processes/unstartable.ts";

/** Both runtimes read an env file by lines of at most 64 KiB, and have no way to escape anything. */
const LONGEST_LINE_BYTES = 65_000;
const FILE_NAME = /^[A-Za-z_][\w.-]*$/;

/** No runtime, loader or shell is steered by a variable with such a name, as they are by LD_PRELOAD or DOCKER_HOST. */
const HARMLESS_NAME = /^(\w+_)?(KEY|CERT|PEM|JSON|SECRET|TOKEN|PASSWORD|CREDENTIALS)$/i;

/** The three ways in which a variable reaches a container. */
export interface VariableRoutes {
  fileText: string;
  /** For the environment of the runtime's command. */
  env: string[];
  /** These show in a process list. */
  args: string[];
}

export function routeVariables(variables: Record<string, string>, secretNames: string[]): VariableRoutes {
  const routes: VariableRoutes = { fileText: "", env: [], args: [] };
  for (const [name, value] of Object.entries(variables)) {
    const entry = `${name}=${value}`;
    if (FILE_NAME.test(name) && !/[\r\n]/.test(value) && Buffer.byteLength(entry) < LONGEST_LINE_BYTES) {
      routes.fileText += `${entry}\n`;
    } else if (HARMLESS_NAME.test(name)) {
      routes.env.push(entry);
      routes.args.push(`--env=${name}`);
    } else if (secretNames.includes(name)) {
      throw new Unstartable(
        `${name} holds a secret of several lines or over 64 KB, which a container gets only in a variable whose name ends in _KEY, _CERT, _PEM, _JSON, _SECRET, _TOKEN, _PASSWORD or _CREDENTIALS`,
      );
    } else {
      routes.args.push(`--env=${entry}`);
    }
  }
  return routes;
}
