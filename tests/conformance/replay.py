"""Usage: replay.py NAME [OPTIONS OF glassgpu run]

Runs a conformance program, which must pass its own checks, and compares what it prints with the
hardware's record. Each line is `key: value`. Lines that start with `#` or `~` are not compared.
"""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
GPU = "h100"


def answers(text):
    found = {}
    for line in text.splitlines():
        if line and line[0] not in "#~":
            key, _, value = line.partition(": ")
            found.setdefault(key, []).append(value)
    return {key: sorted(values) for key, values in found.items()}


def differences(name, output):
    record = HERE.parent / "hardware" / GPU / f"{name}.txt"
    if not record.exists():
        print(f"{name} has no hardware record: only its own checks ran")
        return []
    ours, theirs = answers(output), answers(record.read_text())
    return [
        f"DIFFERS {key}: {ours.get(key, 'nothing')}, but hardware gave {theirs.get(key, 'nothing')}"
        for key in theirs | ours
        if ours.get(key) != theirs.get(key)
    ]


def main(name, *options):
    program = Path(os.environ["GLASSGPU_BUILD"]) / "tests/conformance" / f"conformance_{name}"
    command = [os.environ["GLASSGPU"], "run", "--gpu", GPU, *options, program]
    ran = subprocess.run(command, stdout=subprocess.PIPE, text=True, errors="replace")
    problems = differences(name, ran.stdout)
    if ran.returncode:
        problems.append(f"FAILED: {name} ended with status {ran.returncode}")
    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
