#!/usr/bin/env python3
"""Writes the live experiment's starting skill and its suite into the current folder.

The task is to name a branch for a ticket. The rules that the skill has to discover: a prefix for
the kind of ticket, then the module in lower case, then the ticket's number, and nothing else.
"""
import json
import random
from pathlib import Path

SKILL = """---
name: branch-name
description: Names the git branch for a ticket.
---
Reply with the name of the git branch for the ticket, and nothing else.
"""
KINDS = {
    "fix": ["bug in the {} module", "the {} module crashes", "wrong result from the {} module"],
    "feat": ["new feature for the {} module", "add an option to the {} module", "extend the {} module"],
}
MODULES = """Billing Search Login Export Upload Cache Router Parser Mailer Ledger Camera Editor Backup Profile
Report Sensor Gallery Checkout Calendar Printer Scanner Player Wallet Tracker Inbox Theme Quota Archive Timer
Locale Avatar Coupon Session Invoice Importer Renderer Sidebar Webhook Metrics Payroll Shipping Catalog""".split()
SPLITS = ["train"] * 10 + ["validation"] * 8 + ["test"] * 24


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


write("skills/branch-name/SKILL.md", SKILL)
draw = random.Random(1)
for index, (split, module) in enumerate(zip(SPLITS, MODULES, strict=True)):
    prefix, number = list(KINDS)[index % 2], draw.randrange(100, 1000)
    name = f"{prefix}/{module.lower()}-{number}"
    checks = {"prefix": f"^{prefix}/", "module": f"/{module.lower()}\\b", "number": f"-{number}$", "exact": f"^{name}$"}
    case = {
        "schema_version": "1.1",
        "name": f"{split}-{index}",
        "tags": [split],
        "expected_outcome": name,
        "execution": {"prompt": f"Name the branch for ticket {number}: {draw.choice(KINDS[prefix]).format(module)}."},
        "graders": [{"name": check, "type": "regex", "pattern": pattern} for check, pattern in checks.items()],
    }
    write(f"evals/branch-name/{case['name']}/case.yaml", json.dumps(case, indent=2))
