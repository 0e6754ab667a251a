#!/usr/bin/env bash
# Runs the whole live benchmark, or what is left of it, and writes FOLDER/results.md.
# usage: all.sh WIKISKILL FOLDER THREADS
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
wikiskill=$1 folder=$2 threads=$3
port=18080
python=$folder/venv/bin/python

"$here/setup.sh" "$folder"
"$here/serve.sh" "$folder" $port "$threads" >"$folder/server.log" 2>&1 &
trap 'kill $!' EXIT
curl --silent --fail --retry 60 --retry-delay 2 --retry-all-errors "http://127.0.0.1:$port/health"

"$python" "$here/run.py" "$wikiskill" "http://127.0.0.1:$port" "$folder"
"$python" "$here/run.py" "$wikiskill" "http://127.0.0.1:$port" "$folder" --seeds 1 --arms codex
"$python" "$here/table.py" "$folder" >"$folder/results.md"
