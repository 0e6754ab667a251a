#!/usr/bin/env python3
"""A `text` back end for a llama.cpp server. It caps lengths, and logs every call.

usage: client.py URL LOG SCHEMA_FILE < prompt
"""

import hashlib
import json
import sys
import urllib.request
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

# Without the override, SmolLM3's template puts today's date in every prompt.
SYSTEM = "/system_override /no_think You are a helpful assistant."
# Each role keeps its own instructions cached in its own slot. The last slot is left for Codex.
SLOTS = {"task": 0, "maintainer": 1, "proposer": 2, "reflection": 3}
MOST_TOKENS = {"task": 16, "maintainer": 1500, "proposer": 800, "reflection": 600}
MOST_CHARACTERS = {"body": 120, "content": 400, "summary": 120, "reason": 120, "target": 150}
MOST_CHARACTERS_OTHERWISE = 50
MOST_ENTRIES = 5


@dataclass(frozen=True)
class Call:
    role: str
    prompt: str
    reply: str
    # Those of the prompt and of the reply, whether or not the server had them cached.
    tokens: int
    timings: dict[str, float]


def cap_lengths(schema: dict[str, Any], name: str = "") -> None:
    """A small model repeats itself until it is cut off, unless the grammar ends each field."""
    kinds = schema.get("type", [])
    if "array" in kinds:
        schema.setdefault("maxItems", MOST_ENTRIES)
        cap_lengths(schema["items"], name)
    if "string" in kinds and "enum" not in schema and "pattern" not in schema:
        schema["maxLength"] = MOST_CHARACTERS.get(name, MOST_CHARACTERS_OTHERWISE)
    for form in schema.get("anyOf", []):
        cap_lengths(form, name)
    for field, inner in schema.get("properties", {}).items():
        cap_lengths(inner, field)


def read_log(log: Path) -> list[Call]:
    if not log.exists():
        return []
    return [Call(**json.loads(line)) for line in log.read_text().splitlines()]


@dataclass(frozen=True)
class Client:
    url: str
    log: Path

    def ask(self, role: str, prompt: str, schema: dict[str, Any] | None = None) -> str:
        if role == "task":
            call = self.remembered_task(prompt)
        else:
            call = self.post(role, prompt, schema)
        with self.log.open("a") as log:
            log.write(json.dumps(asdict(call)) + "\n")
        return call.reply

    def remembered_task(self, prompt: str) -> Call:
        """Tasks run at temperature 0, so the arms of a seed share their replies."""
        memo = self.log.parent / "replies" / hashlib.sha256(prompt.encode()).hexdigest()
        if not memo.exists():
            memo.parent.mkdir(exist_ok=True)
            memo.write_text(json.dumps(asdict(self.post("task", prompt, None))))
        return Call(**json.loads(memo.read_text()))

    def post(self, role: str, prompt: str, schema: dict[str, Any] | None) -> Call:
        request: dict[str, Any] = {
            "messages": [
                {"role": "system", "content": SYSTEM},
                {"role": "user", "content": prompt},
            ],
            "id_slot": SLOTS[role],
            "max_tokens": MOST_TOKENS[role],
            "temperature": 0 if role == "task" else 0.6,
            "top_p": 0.95,
            # Each call of an arm draws anew, and a second run of the arm draws the same.
            "seed": len(read_log(self.log)),
        }
        if schema:
            cap_lengths(schema)
            named = {"name": "answer", "schema": schema}
            request["response_format"] = {"type": "json_schema", "json_schema": named}
        body = json.dumps(request).encode()
        with urllib.request.urlopen(f"{self.url}/v1/chat/completions", body) as response:
            answer = json.load(response)
        reply = answer["choices"][0]["message"]["content"].strip() or "(no answer)"
        return Call(role, prompt, reply, answer["usage"]["total_tokens"], answer["timings"])


def main() -> None:
    url, log, schema_file = sys.argv[1:]
    schema = json.loads(Path(schema_file).read_text())
    role = "task"
    if schema:
        role = "maintainer" if "dismissed" in schema["properties"] else "proposer"
    print(Client(url, Path(log)).ask(role, sys.stdin.read(), schema))


if __name__ == "__main__":
    main()
