"""Usage: replay.py NAME ENGINE [OPTIONS OF glassgpu run]

Runs a conformance program, which must pass its own checks, and compares what it prints with the
hardware's record. Each line is `key: value`. Lines that start with `#` or `~` are not compared.
Without a record, the JIT is compared with the interpreter.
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


def run(name, engine, *options, **streams):
    program = Path(os.environ["GLASSGPU_BUILD"]) / "tests/conformance" / f"conformance_{name}"
    command = [os.environ["GLASSGPU"], "run", "--gpu", GPU, "--engine", engine, *options, program]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, errors="replace", **streams)


def differences(output, reference, source):
    ours, theirs = answers(output), answers(reference)
    return [
        f"DIFFERS {key}: {ours.get(key, 'nothing')}, but {source} gave {theirs.get(key, 'nothing')}"
        for key in theirs | ours
        if ours.get(key) != theirs.get(key)
    ]


def main(name, engine, *options):
    ran = run(name, engine, *options)
    problems = [f"FAILED: {name} ended with status {ran.returncode}"] if ran.returncode else []
    record = HERE.parent / "hardware" / GPU / f"{name}.txt"
    if record.exists():
        problems += differences(ran.stdout, record.read_text(), "hardware")
    else:
        print(f"{name} has no hardware record")
        if engine != "interp":
            interpreted = run(name, "interp", stderr=subprocess.DEVNULL)
            problems += differences(ran.stdout, interpreted.stdout, "the interpreter")
    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
