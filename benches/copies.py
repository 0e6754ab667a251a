#!/usr/bin/env python3
"""Times 160 runs in a copy of a 100 MB repository, against the same runs in an empty folder.

The agent is scripted: it edits one file and answers at once.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import time
from pathlib import Path

FILES = 10_000
FILE_BYTES = 10_000
CASES = 20
RUNS = 2 * 4 * CASES
AGENT = """#!/bin/sh
cat >/dev/null
echo edited >>notes.txt
echo '{"text": "right"}'
"""


def source_file(chance: random.Random, words: list[str]) -> str:
    text = ""
    while len(text) < FILE_BYTES:
        name, call, argument = chance.choices(words, k=3)
        text += f"    let {name} = {call}({argument}, {chance.randrange(1000)});\n"
    return text


def make_repository(repo: Path, env: dict[str, str]) -> str:
    chance = random.Random(0)
    words = ["".join(chance.choices("abcdefghiklmnoprstu_", k=9)) for _ in range(5_000)]
    for number in range(FILES):
        path = repo / f"src/part-{number % 500}/file-{number}.rs"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source_file(chance, words))
    (repo / "notes.txt").write_text("Notes.\n")
    (repo / "CLAUDE.md").write_text("Be brief.\n")
    (repo / "wikiskill.toml").write_text('instructions = ["CLAUDE.md"]\n')
    who = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com"]
    for step in (["init", "-q"], ["add", "-A"], [*who, "commit", "-qm", "Start"], ["gc", "-q"]):
        subprocess.run(["git", "-c", "gc.auto=0", *step], cwd=repo, env=env, check=True)
    return subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=repo, text=True).strip()


def write_suite(repo: Path, keys: dict[str, object]) -> None:
    for number in range(CASES):
        case = {
            "schema_version": "1.1",
            "name": f"case-{number}",
            "execution": {"prompt": f"Do task {number}"},
            "graders": [{"name": "right", "type": "regex", "pattern": "right"}],
        }
        path = repo / f"evals/CLAUDE_md/case-{number}/case.yaml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(case | keys))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("folder", type=Path, help="for scratch files")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve() / "copies"
    shutil.rmtree(folder, ignore_errors=True)
    repo = folder / "repo"
    env = {"HOME": str(folder), "TMPDIR": str(folder), "PATH": os.environ["PATH"]}
    commit = make_repository(repo, env)
    agent = folder / "agent"
    agent.write_text(AGENT)
    agent.chmod(0o755)
    command = [arguments.binary.resolve(), "eval", "run", "CLAUDE.md", "--runs", "4"]
    places: dict[str, dict[str, object]] = {
        "an empty folder": {},
        "a copy": {"repository": {"commit": commit}},
    }
    for place, keys in places.items():
        write_suite(repo, keys)
        shutil.rmtree(repo / ".git/wikiskill", ignore_errors=True)
        started = time.monotonic()
        # One at a time, so that no run's time is hidden behind another's.
        whole = [*command, "--jobs", "1", "--agent-command", agent]
        subprocess.run(whole, cwd=repo, env=env, check=True, capture_output=True)
        seconds = time.monotonic() - started
        store = (repo / ".git/wikiskill/store.sqlite").stat().st_size / 1e6
        print(f"{RUNS} runs in {place}: {seconds / RUNS:.3f} s each, {store:.1f} MB of store")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
