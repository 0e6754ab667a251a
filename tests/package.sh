#!/bin/sh
# usage: package.sh BUILD_FOLDER
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
outside=$(mktemp -d)
trap 'rm -rf "$outside"' EXIT
# The usual build folder, so that dependencies are not compiled again.
export CARGO_TARGET_DIR="$1"
cd "$root"
cargo package --locked --quiet --no-verify --allow-dirty
tar xzf "$1"/package/wikiskill-*.crate -C "$outside"
cargo install --locked --quiet --debug --root "$outside/archive" --path "$outside"/wikiskill-*
cargo install --locked --quiet --debug --root "$outside/git" --git "file://$root" wikiskill

# A scripted model.
echo '{"pages": [{"slug": "tags", "records": ["R1"], "kind": "failure-mode", "title": "Tags", "summary": "Tag last.", "body": "Tag last."}], "dismissed": [], "note": ""}' >"$outside/answer.json"
for source in archive git; do
    git init -q "$outside/$source/project"
    cd "$outside/$source/project"
    env -i HOME="$outside" PATH=/usr/bin:/bin ../bin/wikiskill note 'It tags too early'
    env -i HOME="$outside" PATH=/usr/bin:/bin ../bin/wikiskill maintain --agent text --agent-command "cat $outside/answer.json"
    test -f wiki/patterns/tags.md
done
