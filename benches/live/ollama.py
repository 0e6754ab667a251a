#!/usr/bin/env python3
"""A `text` back end for a local Ollama server, with answers held to the schema.

usage: ollama.py MODEL SCHEMA_FILE < prompt
"""
import json
import os
import sys
import urllib.request


def bounded(node):
    """A small model repeats itself until it is cut off, unless the grammar ends its lists and strings."""
    kinds = node.get("type", [])
    if "array" in kinds:
        node.setdefault("maxItems", 8 if node.get("items", {}).get("type") == "string" else 1)
    if "string" in kinds and "enum" not in node:
        node["maxLength"] = 300
    # It also leaves out fields that are needed only sometimes, even when told which are missing.
    if "properties" in node:
        optional = ("mixed", "defect", "edits") if "slug" in node["properties"] else ("target",)
        node["properties"] = {name: field for name, field in node["properties"].items() if name not in optional}
        node["required"] = list(node["properties"])
        # And it leaves them blank.
        for name in {"title", "summary", "body", "content"} & set(node["properties"]):
            node["properties"][name]["minLength"] = 12
        for name in {"records", "pages", "edits"} & set(node["properties"]):
            node["properties"][name]["minItems"] = min(1, node["properties"][name]["maxItems"])
        if "slug" in node["properties"]:
            node["properties"]["slug"] = {"type": "string", "pattern": "^[a-z]{2,12}(-[a-z]{2,12}){0,4}$"}
    if kinds and isinstance(kinds, list):
        node["type"] = kinds[0]
    if "enum" in node:
        node["enum"] = [value for value in node["enum"] if value]
        # Nor can it copy a target exactly, so it may only append.
        if "append" in node["enum"]:
            node["enum"] = ["append"]
    return node


model, schema_file = sys.argv[1:]
with open(schema_file) as file:
    schema = json.load(file, object_hook=bounded)
request = {
    "model": model,
    "messages": [{"role": "user", "content": sys.stdin.read()}],
    "stream": False,
    "format": schema or None,
    "options": {"num_ctx": 8192, "num_predict": 900 if schema else 30, "temperature": 0.6 if schema else 0.2},
}
url = f"http://{os.environ.get('OLLAMA_HOST', '127.0.0.1:11434')}/api/chat"
with urllib.request.urlopen(url, json.dumps(request).encode()) as response:
    print(json.load(response)["message"]["content"].strip() or "(no answer)")
