"""Checks that each folder under src/ includes only itself and folders on lower floors."""

import re
import sys
from pathlib import Path

FLOORS = [
    ["base"],
    ["ir", "binary", "memory", "hw", "report"],
    ["exec", "ptx"],
    ["jit", "timing", "dma"],
    ["driver", "gpu", "npu", "tiny"],
    ["check", "debugger", "profile", "trace", "inspect"],
    ["kmd"],
    ["cuda"],
    ["cli", "launcher", "cublas", "nvml"],
]
FLOOR_OF = {folder: floor for floor, folders in enumerate(FLOORS) for folder in folders}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^/">]+)/')


def violations(source_root: Path) -> list[str]:
    found = []
    for path in sorted(source_root.rglob("*.[ch]")):
        folder = path.relative_to(source_root).parts[0]
        if folder not in FLOOR_OF:
            found.append(f"{path}: the folder {folder} has no floor")
            continue
        for number, line in enumerate(path.read_text().splitlines(), 1):
            match = INCLUDE.match(line)
            used = match[1] if match else folder
            if used == "..":
                found.append(f"{path}:{number}: name the header from src/, without '..'")
            elif used != folder and FLOOR_OF.get(used, -1) >= FLOOR_OF[folder]:
                found.append(f"{path}:{number}: {used} is not on a floor beneath {folder}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]))) or 0)
