#!/bin/sh
# Checksums every file of a directory, a task for each, on a throw-away local cluster.
#
#   sh examples/checksums.sh [DIRECTORY]     (default: Berth's own docs/ and src/)
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
berth() { node "${BERTH_PROGRAM:-$root/dist/berth.js}" "$@"; }
show() { printf '\n$ berth %s\n' "$*"; berth "$@"; }

work=$(mktemp -d)
export BERTH_HOME="$work/cluster"
trap 'berth down && rm -rf "$work"' EXIT
trap 'exit 130' INT TERM HUP

if [ $# -gt 0 ]; then
  cd -- "$1"
  find . -type f | sort >"$work/files"
else
  cd "$root"
  find . -type f \( -path './docs/*' -o -path './src/*' \) | sort >"$work/files"
fi
if command -v sha256sum >/dev/null; then sum=sha256sum; else sum='shasum -a 256'; fi

# Naming the new cluster keeps the job off any other that this machine is set up to use.
unset BERTH_SERVER BERTH_TOKEN
BERTH_SERVER=$(berth up --json | node -p 'JSON.parse(fs.readFileSync(0)).server')
BERTH_TOKEN=$(cat "$BERTH_HOME/server/admin.token")
export BERTH_SERVER BERTH_TOKEN

show nodes
printf '\n$ berth run --name checksums --each-line files -- %s {}\n' "$sum"
berth run --name checksums --each-line "$work/files" -- $sum {} >"$work/output"
head -n 10 "$work/output"
echo "($(wc -l <"$work/output") lines in all)"

show ps -a
show audit

# Without their labels, the lines are a manifest that the same program can check.
sed 's/^\[[0-9]*\] //' "$work/output" | $sum --check --quiet
printf '\nAll %s checksums were verified outside the cluster.\n' "$(wc -l <"$work/output")"
