import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import type { Sandbox } from "../support/sandbox.ts";

/** A directory that stands in for a cloud: an instance is a file in it, and an agent run by the start script. */
export class Cloud {
  readonly sandbox: Sandbox;
  readonly provider: { create: string; list: string; destroy: string };

  constructor(sandbox: Sandbox) {
    this.sandbox = sandbox;
    mkdirSync(sandbox.path("cloud", "instances"), { recursive: true });
    chmodSync(
      sandbox.write("cloud/bin/berth", `#!/bin/sh\nexec '${process.execPath}' '${sandbox.program}' "$@"\n`),
      0o755,
    );
    const enter = `cd '${sandbox.path("cloud")}'`;
    this.provider = {
      create: `${enter}
        echo "$BERTH_INSTANCE" >>created
        if [ -e create.fails ]; then cat create.fails >&2; exit 7; fi
        while [ -e "hold.$BERTH_INSTANCE" ] || [ -e hold ]; do sleep 0.05; done
        echo "still here" >&2
        cp "$BERTH_START_FILE" "script.$BERTH_INSTANCE" || printf %s "$BERTH_START" >"script.$BERTH_INSTANCE"
        PATH="$PWD/bin:$PATH" BERTH_AGENT_CPUS=2 BERTH_AGENT_RUNTIME=none BERTH_AGENT_DATA_DIR="$PWD/disks/$BERTH_INSTANCE" \\
          sh "script.$BERTH_INSTANCE" >>agents.log 2>&1 &
        echo $! >"instances/$BERTH_INSTANCE"`,
      list: `${enter}; ls instances`,
      destroy: `${enter}
        if [ -e destroy.fails ]; then cat destroy.fails >&2; exit 1; fi
        if grep -qs -- "--name=$BERTH_INSTANCE" "/proc/$(cat "instances/$BERTH_INSTANCE")/cmdline"; then
          kill "$(cat "instances/$BERTH_INSTANCE")"
        fi
        rm "instances/$BERTH_INSTANCE" && echo "$BERTH_INSTANCE" >>destroyed`,
    };
  }

  get instances(): string[] {
    return readdirSync(this.sandbox.path("cloud", "instances")).sort();
  }

  /** Each call of create, or each instance that destroy ended. */
  log(name: "created" | "destroyed"): string[] {
    const path = this.sandbox.path("cloud", name);
    return existsSync(path) ? readFileSync(path, "utf8").split("\n").filter(Boolean) : [];
  }

  set(file: string, content = ""): void {
    this.sandbox.write(`cloud/${file}`, content);
  }

  clear(file: string): void {
    rmSync(this.sandbox.path("cloud", file));
  }
}
