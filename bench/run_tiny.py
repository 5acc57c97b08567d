#!/usr/bin/env python3
"""Cycles that `glassgpu tiny` simulates in a second of CPU time, untraced.

Usage: run_tiny.py BUILD_DIR
"""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

# Each turn has a load, a store, arithmetic and a branch, and both cores are busy throughout.
KERNEL = """
.threads 32
MUL R0, %blockIdx, %blockDim
ADD R0, R0, %threadIdx
CONST R1, #1
CONST R2, #250
OUTER:
  CONST R3, #0
INNER:
  LDR R5, R0
  MUL R6, R3, R4
  ADD R5, R5, R6
  STR R0, R5
  ADD R3, R3, R1
  CMP R3, R2
  BRn INNER
  ADD R4, R4, R1
  CMP R4, R2
  BRn OUTER
RET
"""
MACHINES = {"as the RTL": [], "with all switches": ["--with", "all"]}
REPEATS = 3


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(command: list[str]) -> float:
    before = children_seconds()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return children_seconds() - before


def main(build: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        program, report = Path(folder, "loop.asm"), Path(folder, "loop.json")
        program.write_text(KERNEL)
        command = [f"{build}/bin/glassgpu", "tiny", "--json", str(report), str(program)]
        for name, options in MACHINES.items():
            seconds = min(timed(command + options) for _ in range(REPEATS))
            cycles = json.loads(report.read_text())["cycles"]
            millions = cycles / seconds / 1e6
            print(f"tiny-gpu {name}: {millions:.1f} million cycles a second ({cycles} cycles)")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
