"""Inputs for the benchmarks: real transcripts repeated under fresh ids, and made-up shapes."""
import itertools
import json
import re
import sys

FRESH = b"\0" * 8
IDS = re.compile(rb'\b[0-9a-f]{8}(?=(?:-[0-9a-f]{4}){3}-)|(?<="toolu_)\w{8}|(?<="msg_)\w{8}|(?<="call_)\w{8}')


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def history(corpus, form, folder, megabytes, project):
    """Returns the bytes written."""
    here = f'"cwd":"{project}"'.encode()
    originals = sorted((corpus / "transcripts" / form).rglob("*.jsonl"))
    texts = [IDS.sub(FRESH, re.sub(rb'"cwd": ?"[^"]*"', here, path.read_bytes())) for path in originals]
    folder = folder / "chats" if form == "gemini" else folder
    folder.mkdir(parents=True, exist_ok=True)
    prefix, size = {"codex": "rollout-", "gemini": "session-"}.get(form, ""), 0
    for number, text in enumerate(itertools.cycle(texts)):
        if size >= megabytes * 1e6:
            return size
        size += (folder / f"{prefix}{number:08x}.jsonl").write_bytes(text.replace(FRESH, b"%08x" % number))


def turns(project, numbers, fails=True, padding=0):
    """Claude Code turns of one command each. No two failures are alike."""
    lines = []
    for number in numbers:
        word = "".join(chr(ord("g") + int(digit)) for digit in str(number))
        output = f"Exit code 2\nerror: unknown option --{word}" if fails else "ok\n" + "a line of output\n" * (padding // 18)
        contents = [
            ("user", "Cut a release"),
            ("assistant", [{"type": "tool_use", "id": f"t{number}", "name": "Bash", "input": {"command": f"bump --{word}"}}]),
            ("user", [{"type": "tool_result", "tool_use_id": f"t{number}", "content": output, "is_error": fails}]),
            ("assistant", [{"type": "text", "text": "That is as far as it goes."}]),
        ]
        for step, (kind, content) in enumerate(contents):
            line = {"type": kind, "uuid": f"{number}-{step}", "cwd": str(project), "timestamp": "2026-03-01T10:00:00Z"}
            lines.append(json.dumps(line | {"message": {"content": content}}, separators=(",", ":")) + "\n")
    return "".join(lines)


def wiki(repo, pages):
    for number in range(pages):
        evidence = "".join(f"  - session:{number:012x}{ref:04x} 2026-03-0{ref + 1}\n" for ref in range(5))
        front = (
            f"title: Release notes go wrong in way {number:05}\n"
            f'summary: "A change of kind {number:05} is buried, because bullets follow commits. Put it first."\n'
            "kind: failure-mode\nstatus: active\nskills: [changelog]\ncount: 5\nfirst_seen: 2026-03-01\nlast_seen: 2026-03-05\n"
            f'signatures:\n  - "{number:016x}"\nevidence:\n{evidence}'
        )
        body = "".join(f"\n## {part}\n\n{'The notes list each commit in order. ' * 7}\n" for part in ("Problem", "Cause", "Fix"))
        write(repo / f"wiki/patterns/way-{number:05}.md", f"---\n{front}---\n{body}")


def suite(repo, cases):
    for number in range(cases):
        write(repo / f"evals/changelog/case-{number}/prompt.md", f"Write the notes for release {number}\n")
        write(repo / f"evals/changelog/case-{number}/graders/check.md", "---\ntype: regex\npattern: right\n---\n")


def agent(folder):
    """The flags for a scripted maintainer, which files every record on one page."""
    script = """import json, re, sys
records = re.findall(r'<record id="(R[0-9]+)"', json.load(sys.stdin)["prompt"])
page = {"slug": "all", "records": records, "kind": "failure-mode", "title": "All", "summary": "All of it.", "body": "Scripted.", "skills": []}
print(json.dumps({"output": {"pages": [page], "dismissed": [], "note": ""}}))
"""
    write(folder / "maintainer.py", script)
    return "--agent-command", f"{sys.executable} {folder}/maintainer.py"
