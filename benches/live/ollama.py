#!/usr/bin/env python3
"""A `text` back end for a local Ollama server, with answers held to the schema.

usage: ollama.py MODEL SCHEMA_FILE < prompt
"""
import json
import os
import sys
import urllib.request

model, schema_file = sys.argv[1:]
with open(schema_file) as file:
    schema = json.load(file)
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
