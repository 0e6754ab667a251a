#!/usr/bin/env python3
"""Prints the results that run.py left in FOLDER, as Markdown.

usage: table.py FOLDER
"""

import json
import statistics
import sys
from pathlib import Path
from typing import Any

Result = dict[str, Any]
NAMES = {
    "none": "no rules",
    "wiki": "`evolve`",
    "traces": "`evolve` without the wiki",
    "gepa": "GEPA",
    "pasted": "all remarks pasted",
    "true": "the true rules",
}
# The 97.5th percentile of Student's t, by the number of seeds.
STUDENT = {2: 12.706, 3: 4.303, 4: 3.182, 5: 2.776, 6: 2.571, 7: 2.447, 8: 2.365, 9: 2.306}


def percent(result: Result) -> float:
    return float(100 * result["right"] / result["cases"])


def with_interval(values: list[float], lowest: float) -> str:
    """The interval is cut to what is possible, which is from `lowest` to 100."""
    mean = statistics.mean(values)
    if len(values) < 2:
        return f"{mean:.0f}"
    student = STUDENT[min(len(values), max(STUDENT))]
    margin = student * statistics.stdev(values) / len(values) ** 0.5
    return f"{mean:.0f} ({max(mean - margin, lowest):.0f} to {min(mean + margin, 100):.0f})"


def print_table(title: str, header: list[str], rows: list[list[object]]) -> None:
    print(f"## {title}\n")
    print("| " + " | ".join(header) + " |")
    print("| --- " * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |")
    print()


def print_text(title: str, text: str) -> None:
    print(f"### {title}\n\n````text\n{text.strip()}\n````\n")


def print_scores(seeds: dict[str, dict[str, Result]]) -> None:
    rows: list[list[object]] = []
    for arm, name in NAMES.items():
        scores = [percent(arms[arm]) for arms in seeds.values()]
        leads = [percent(arms["wiki"]) - percent(arms[arm]) for arms in seeds.values()]
        lead = "" if arm == "wiki" else with_interval(leads, -100)
        right = [arms[arm]["right"] for arms in seeds.values()]
        rows.append([name, *right, with_interval(scores, 0), lead])
    header = ["Arm", *seeds, "Mean % (95% interval)", "Lead of `evolve`, in points"]
    print_table("Test cases named exactly, of 16", header, rows)


def print_details(seeds: dict[str, dict[str, Result]]) -> None:
    columns = {
        "true_rules": "True rules",
        "false_rules": "False rules",
        "task_runs": "Task runs",
        "other_calls": "Other calls",
        "refused": "Answers refused",
        "used_in_part": "Answers used in part",
        "tokens": "Tokens",
    }
    rows: list[list[object]] = []
    for arm in ["wiki", "traces", "gepa"]:
        for seed, arms in seeds.items():
            rows.append([NAMES[arm], seed, *(arms[arm].get(key, "") for key in columns)])
    print_table("What each arm kept and spent", ["Arm", "Seed", *columns.values()], rows)


def print_codex(seed: str, result: Result) -> None:
    rows: list[list[object]] = []
    for arm in result["arms"]:
        cases = arm["test"]["cases"]
        right = f"{round(arm['test']['score'] * cases)} of {cases}"
        kept = [arm["true_rules"], arm["false_rules"]]
        rows.append([f"`{arm['arm']}`", right, *kept, arm["spent"]["calls"]])
    header = ["Arm", "Named exactly", "True rules", "False rules", "Calls"]
    print_table(f"Through Codex, {seed}", header, rows)
    print(f"Of {result['answers']} answers, {result['refused']} were refused.\n")
    for arm in result["arms"]:
        print_text(f"`{arm['arm']}`", arm["text"])


def main() -> None:
    found = {}
    for folder in sorted(Path(sys.argv[1]).glob("seed-*")):
        results = {path.stem: json.loads(path.read_text()) for path in folder.glob("*.json")}
        found[folder.name.replace("-", " ")] = results
    seeds = {seed: arms for seed, arms in found.items() if NAMES.keys() <= arms.keys()}
    print("# Results of the live benchmark\n")
    print("`make live` writes this file. [Evolve](../../docs/evolve.md) gives the method.\n")
    for seed in sorted(found.keys() - seeds.keys()):
        print(f"Not every arm of {seed} has finished, so it is left out.\n")
    if seeds:
        print_scores(seeds)
        print_details(seeds)
    for seed, arms in found.items():
        if "codex" in arms:
            print_codex(seed, arms["codex"])
    for seed, arms in seeds.items():
        print(f"## The final texts of {seed}\n")
        for arm in ["true", "wiki", "traces", "gepa"]:
            print_text(NAMES[arm], arms[arm]["text"])


if __name__ == "__main__":
    main()
