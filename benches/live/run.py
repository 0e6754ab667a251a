#!/usr/bin/env python3
"""Runs arms of the live benchmark. Each leaves FOLDER/seed-N/ARM.json, and is not run again."""

import argparse
import json
from pathlib import Path
from typing import Any

import reflection
from client import Call, Client, read_log
from family import KINDS, START, Case, Family
from project import Project

# `traces` needs the result of `wiki`.
ARMS = ["none", "true", "pasted", "wiki", "traces", "gepa"]
ITERATIONS = 2
# A run through Codex takes several times as long, so it has fewer cases.
CODEX_CASES_OF_EACH_KIND = {"train": 3, "validation": 1, "test": 2}


def heading(text: str) -> str:
    """What the `text` back end puts before a request."""
    return f"# The instructions `AGENTS.md`\n\n\n{text.strip()}\n\n# Request\n\n"


def run_task(client: Client, text: str, case: Case) -> str:
    return client.ask("task", f"{heading(text)}{case.request}\n")


def usable_answers(client: Client, report: dict[str, Any], arms: list[str]) -> dict[str, int]:
    """An answer was refused if it was asked for again, or if it was the second and failed too."""
    asked = [call for call in read_log(client.log) if call.role != "task"]
    said = client.log.with_suffix(".txt").read_text()
    refused = sum("Your first answer was refused" in call.prompt for call in asked)
    refused += said.count("the maintainer twice gave")
    for arm in report["arms"]:
        if arm["arm"] in arms:
            refused += sum(step["title"].startswith("no usable") for step in arm["iterations"])
    in_part = said.count("of the maintainer's answer")
    return {"answers": len(asked), "refused": refused, "used_in_part": in_part}


class Seed:
    def __init__(self, number: int, wikiskill: Path, url: str, folder: Path) -> None:
        self.family = Family(number)
        self.wikiskill = wikiskill
        self.url = url
        self.folder = folder / f"seed-{number}"
        self.folder.mkdir(parents=True, exist_ok=True)

    def client(self, name: str) -> Client:
        return Client(self.url, self.folder / f"{name}.jsonl")

    def run(self, arm: str) -> dict[str, Any]:
        match arm:
            case "none":
                return self.tested(START)
            case "true":
                return self.tested(self.family.true_text())
            case "pasted":
                return self.tested(self.family.pasted_text())
            case "gepa":
                return self.gepa()
            case "codex":
                return self.codex()
            case _:
                return self.evolved(arm)

    def described(self, text: str) -> dict[str, Any]:
        return {
            "text": text,
            "true_rules": self.family.true_rules_in(text),
            "false_rules": self.family.false_rules_in(text),
        }

    def tested(self, text: str) -> dict[str, Any]:
        cases = self.family.split("test")
        right = sum(case.accepts(run_task(self.client("test"), text, case)) for case in cases)
        return {"right": right, "cases": len(cases)} | self.described(text)

    def spent(self, calls: list[Call]) -> dict[str, int]:
        """On learning. A task counts once for each text, whichever arm ran it first."""
        tasks = {call.prompt: call for call in calls if call.role == "task"}
        others = [call for call in calls if call.role != "task"]
        tokens = sum(call.tokens for call in [*tasks.values(), *others])
        return {"task_runs": len(tasks), "other_calls": len(others), "tokens": tokens}

    def evolved(self, arm: str) -> dict[str, Any]:
        project = Project(self.wikiskill, self.folder / "project")
        project.create(self.family.split("train") + self.family.split("validation"))
        # The log's path is part of the agent command, which must not change if a run is to resume.
        client = self.client("running")
        flags = ["--iterations", str(ITERATIONS)]
        # `--compare` finds the wiki's arm finished, so this log has only the other arm's calls.
        if arm == "traces":
            flags.append("--compare")
        report = project.evolve(client, flags, through_codex=False)
        own = next(reported for reported in report["arms"] if reported["arm"] == arm)
        client.log.touch()
        calls = read_log(client.log)
        if arm == "traces":
            first = read_log(self.client("wiki").log)
            calls += [call for call in first if call.prompt.startswith(heading(START))]
        result = self.tested(project.text_after(own["diff"])) | self.spent(calls)
        result |= usable_answers(client, report, [arm])
        for suffix in [".jsonl", ".txt"]:
            client.log.with_suffix(suffix).rename(self.folder / f"{arm}{suffix}")
        return result | {"iterations": own["iterations"]}

    def gepa(self) -> dict[str, Any]:
        client = self.client("gepa")
        # It cannot resume.
        client.log.unlink(missing_ok=True)
        train = len(self.family.split("train"))
        validation = len(self.family.split("validation"))
        most_that_evolve_can_use = validation + ITERATIONS * (train + validation)
        text = reflection.optimise(
            self.family,
            lambda text, case: run_task(client, text, case),
            lambda prompt: client.ask("reflection", prompt),
            most_that_evolve_can_use,
        )
        return self.tested(text) | self.spent(read_log(client.log))

    def codex(self) -> dict[str, Any]:
        cases = []
        for split, count in CODEX_CASES_OF_EACH_KIND.items():
            for kind in KINDS:
                cases += [case for case in self.family.split(split) if case.kind == kind][:count]
        project = Project(self.wikiskill, self.folder / "codex-project")
        project.create(cases)
        client = self.client("codex")
        flags = ["--iterations", str(ITERATIONS), "--compare"]
        report = project.evolve(client, flags, through_codex=True)
        arms = [arm | self.described(project.text_after(arm["diff"])) for arm in report["arms"]]
        return {"arms": arms} | usable_answers(client, report, ["wiki", "traces"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wikiskill", type=Path)
    parser.add_argument("url", help="of a llama.cpp server, as serve.sh starts it")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--arms", nargs="+", choices=[*ARMS, "codex"], default=ARMS)
    options = parser.parse_args()
    for number in options.seeds:
        seed = Seed(number, options.wikiskill.resolve(), options.url, options.folder.resolve())
        for arm in options.arms:
            result = seed.folder / f"{arm}.json"
            if not result.exists():
                print(f"seed {number}: {arm}", flush=True)
                result.write_text(json.dumps(seed.run(arm), indent=1) + "\n")


if __name__ == "__main__":
    main()
