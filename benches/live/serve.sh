#!/usr/bin/env bash
# Serves the model on loopback, with a slot for each role and one for Codex.
# usage: serve.sh FOLDER PORT THREADS, where FOLDER was filled by setup.sh
set -euo pipefail
# Codex sets neither a temperature nor a length, so it gets these.
exec "$1/build/bin/llama-server" --model "$1/Q4_0.gguf" --host 127.0.0.1 --port "$2" --threads "$3" \
    --parallel 5 --ctx-size 30720 --flash-attn off --reasoning off --cache-ram 0 --temp 0 \
    --predict 32
