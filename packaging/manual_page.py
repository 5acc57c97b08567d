"""Writes the manual page from what the commands say to --help.

Usage: manual_page.py GLASSGPU TEMPLATE OUTPUT
"""

import os
import re
import subprocess
import sys
from pathlib import Path


def roff(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq").replace("`", r"\(ga")
    text = re.sub(r"[^\x00-\x7f]", lambda match: rf"\[u{ord(match[0]):04X}]", text)
    return re.sub(r"^\.", r"\\&.", text, flags=re.MULTILINE)


def ask(*command: str) -> str:
    environment = os.environ | {"LC_ALL": "C.UTF-8"}
    return subprocess.check_output(command, env=environment, encoding="utf-8")


def paragraph(text: str) -> str:
    """Of GLib's help: the usage, a list of options, or prose, whose indented lines are kept."""
    title, _, body = text.partition("\n")
    if title == "Usage:":
        return f".B {roff(body.strip())}\n"
    if title == "Help Options:":
        return ""
    if title.endswith("Options:"):
        options = re.findall(r"^  (-\S+(?:, \S+)?) +(.*(?:\n {4,}.*)*)", body, re.MULTILINE)
        return "".join(f".TP\n.B {roff(o)}\n{roff(' '.join(h.split()))}\n" for o, h in options)
    return f".PP\n.nf\n{roff(text)}\n.fi\n" if "\n " in text else f".PP\n{roff(text)}\n"


def main(glassgpu: str, template: str, output: str) -> None:
    commands = re.findall(r"^  (\w+) +(.*)", ask(glassgpu, "--help"), re.MULTILINE)
    sections = [f".TP\n.B {name}\n{roff(summary)}\n" for name, summary in commands]
    for name, _ in commands:
        parts = ask(glassgpu, name, "--help").strip().split("\n\n")
        sections += [f".SS glassgpu {name}\n", *map(paragraph, parts)]
    page = Path(template).read_text().replace("@COMMANDS@\n", "".join(sections))
    Path(output).write_text(page.replace("@VERSION@", ask(glassgpu, "--version").strip()))


if __name__ == "__main__":
    main(*sys.argv[1:])
