#!/usr/bin/env bash
# Installs the committed package outside the checkout, from `npm pack` and from a git URL, and uses each as a
# newcomer would. It needs the npm registry, so it is no part of `npm test`.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
export BERTH_HOME=$work/home
unset BERTH_SERVER BERTH_TOKEN

clean_up() {
  for berth in "$work"/from-*/node_modules/.bin/berth; do
    if [[ -x $berth ]]; then "$berth" down >/dev/null 2>&1 || true; fi
  done
  rm -rf "$work"
}
trap clean_up EXIT

expect() {
  [[ $2 == "$1" ]] && return
  echo "Expected '$1' but got '$2'" >&2
  return 1
}

try_package() {
  local name=$1 source=$2
  echo "Installing from $name"
  mkdir "$work/from-$name"
  cd "$work/from-$name"
  echo '{ "private": true, "type": "module" }' > package.json
  npm install --no-audit --no-fund "$source" typescript@6 @types/node@20

  expect hi "$(node_modules/.bin/berth run -- echo hi)"

  cat > consumer.ts <<'TS'
import { readFileSync } from "node:fs";
import { Berth, type JobSpec, type JobView } from "berth-scheduler";

const read = (name: string): string => readFileSync(`${process.env.BERTH_HOME}/server/${name}`, "utf8");
const berth = new Berth({ server: JSON.parse(read("server.json")).url, token: read("admin.token") });
const spec: JobSpec = { command: ["true"] };
const job: JobView = await berth.wait((await berth.submit(spec)).job.id);
console.log(job.state);

// This compiles only if the types have not collapsed to `any`.
const typed: 0 extends 1 & JobView["state"] ? never : true = true;
TS
  node_modules/.bin/tsc --strict --target es2023 --module nodenext --types node consumer.ts
  expect succeeded "$(node consumer.js)"

  node_modules/.bin/berth down
  expect "" "$(pgrep -af "$BERTH_HOME" || true)"
  rm -rf "$BERTH_HOME"
}

git clone --quiet "$checkout" "$work/clone"
# The installation from git shows that a clone builds by itself, so the tarball may borrow the checkout's packages.
(cd "$work/clone" && ln -s "$checkout/node_modules" . && npm pack --silent --pack-destination "$work")

try_package tarball "$work"/berth-scheduler-*.tgz
try_package git "git+file://$work/clone"
echo "Both installations work"
