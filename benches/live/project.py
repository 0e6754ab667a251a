"""A repository with AGENTS.md and a seed's suite, and `wikiskill evolve` run in it."""

import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from client import Client
from family import START, Case

# `slot_chars` suits a context of 6,000 tokens, and the timeout a model on one core.
SETTINGS = 'instructions = ["AGENTS.md"]\nslot_chars = 2000\ncall_timeout_seconds = 1200\n'
CODEX_SETTINGS = """model = "smollm3"
model_provider = "local"

[model_providers.local]
name = "llama.cpp"
base_url = "{url}/v1"
wire_api = "responses"
stream_idle_timeout_ms = 1200000
"""


@dataclass(frozen=True)
class Project:
    wikiskill: Path
    folder: Path

    def create(self, cases: list[Case]) -> None:
        if (self.folder / ".git").exists():
            return
        self.write("AGENTS.md", START)
        self.write("wikiskill.toml", SETTINGS)
        for index, case in enumerate(cases):
            fields = {
                "schema_version": "1.1",
                "name": f"{case.split}-{index}",
                "tags": [case.split],
                "execution": {"prompt": case.request, "timeout_seconds": 1200},
                "graders": [{"name": "exact", "type": "regex", "pattern": case.pattern()}],
            }
            if case.split == "train":
                fields["expected_outcome"] = case.remark
            self.write(f"evals/AGENTS_md/{fields['name']}/case.yaml", json.dumps(fields, indent=2))
        self.git("init", "-q", "-b", "main")
        self.git("config", "user.name", "Benchmark")
        self.git("config", "user.email", "benchmark@example.com")
        self.git("add", "-A")
        self.git("commit", "-q", "-m", "Add the instructions and their suite")

    def write(self, name: str, text: str) -> None:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def git(self, *arguments: str, given: str = "") -> None:
        subprocess.run(["git", *arguments], cwd=self.folder, input=given, text=True, check=True)

    def evolve(self, client: Client, flags: list[str], through_codex: bool) -> dict[str, Any]:
        """Gives the report. What the command says on the way is kept beside the client's log."""
        home = self.folder.with_suffix(".home")
        home.mkdir(exist_ok=True)
        (home / "config.toml").write_text(CODEX_SETTINGS.format(url=client.url))
        (home / "profile.toml").write_text(profile(client, through_codex))
        variables = {"WIKISKILL_PROFILE": str(home / "profile.toml"), "CODEX_HOME": str(home)}
        command = [str(self.wikiskill), "evolve", "AGENTS.md", "--json", "--jobs", "1", *flags]
        # At temperature 0 a repeat tells nothing, so each case is run once.
        command += ["--gate", "strict", "--test-runs", "1", "--max-calls", "2000"]
        with client.log.with_suffix(".txt").open("a") as said:
            printed = subprocess.check_output(
                command, cwd=self.folder, env=os.environ | variables, stderr=said
            )
        report: dict[str, Any] = json.loads(printed)
        return report

    def text_after(self, diff: str) -> str:
        self.git("apply", "--allow-empty", given=diff)
        text = (self.folder / "AGENTS.md").read_text()
        self.write("AGENTS.md", START)
        return text


def profile(client: Client, through_codex: bool) -> str:
    program = [sys.executable, str(Path(__file__).with_name("client.py"))]
    command = shlex.join([*program, client.url, str(client.log)]) + " {schema}"
    text = '[roles.task]\nagent = "codex"\n' if through_codex else ""
    for role in ["maintainer", "proposer"] + ([] if through_codex else ["task"]):
        text += f'[roles.{role}]\nagent = "text"\nagent_command = {json.dumps(command)}\n'
    return text
