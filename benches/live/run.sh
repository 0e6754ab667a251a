#!/usr/bin/env bash
# Evolves a skill on a real model, in three arms. A second run goes on where the first stopped.
# usage: run.sh WIKISKILL FOLDER [AGENT]
# With no AGENT it serves FOLDER/weights through Ollama on loopback.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
wikiskill=$1 folder=$2 agent=${3:-}
mkdir -p "$folder/project"
export WIKISKILL_PROFILE=$folder/profile.toml
: >"$WIKISKILL_PROFILE"

if [ -n "$agent" ]; then
    flags=(--agent "$agent")
else
    export OLLAMA_HOST=127.0.0.1:11511 OLLAMA_MODELS=$folder/models OLLAMA_KEEP_ALIVE=1h OLLAMA_NO_CLOUD=1
    # On a CPU it is slower than plain attention.
    export OLLAMA_FLASH_ATTENTION=0
    ollama serve >"$folder/ollama.log" 2>&1 &
    trap 'kill $!' EXIT
    for _ in $(seq 120); do ollama list >/dev/null 2>&1 && break || sleep 0.5; done
    if ! ollama show smollm2 >/dev/null 2>&1; then
        printf 'FROM %s\nTEMPLATE "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"\nPARAMETER stop <|im_end|>\n' \
            "$folder/weights" >"$folder/Modelfile"
        ollama create -q q8_0 -f "$folder/Modelfile" smollm2 2>>"$folder/ollama.log"
    fi
    flags=(--agent text --model smollm2 --jobs 1 --agent-command "python3 '$here/ollama.py' {model} {schema}")
fi

cd "$folder/project"
if [ ! -d .git ]; then
    python3 "$here/tasks.py"
    # The model has 8,192 tokens of context.
    [ -n "$agent" ] || echo 'slot_chars = 2500' >wikiskill.toml
    git init -q -b main
    git add -A
    git -c user.name=Live -c user.email=live@example.com commit -q -m "Add the starting skill and its suite"
fi
"$wikiskill" evolve branch-name --compare --iterations "${ITERATIONS:-3}" --test-runs 1 --max-calls 1200 "${flags[@]}"
