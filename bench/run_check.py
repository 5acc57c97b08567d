#!/usr/bin/env python3
"""Times glassgpu check beside oclgrind and the plain interpreter, and measures its shadows."""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from runners import Bench, Failure, Runner, common_options

# For each kernel, a size that oclgrind ends in seconds, and the usual one.
SIZES = {
    "vadd": (1 << 17, 1 << 20),
    "sgemm": (96, 256),
    "reduction": (1 << 15, 1 << 20),
    "scan": (1 << 14, 1 << 19),
    "transpose": (256, 1024),
    "histogram": (1 << 17, 1 << 21),
    "nbody": (384, 1024),
    "mandelbrot": (192, 512),
    "grey": (256, 1024),
    "stencil": (256, 1024),
    "matmul": (80, 176),
    "bitonic": (1 << 12, 1 << 16),
    "tally": (1 << 17, 1 << 19),
    "gather": (1 << 17, 1 << 20),
}
# The side that gives these ten times the data. The rest have too little for its shadow to show.
SQUARES = {"transpose": 3232, "grey": 3232, "stencil": 3232}
LINES = {"vadd", "reduction", "scan", "histogram"}
REPEATS = 3


def best(runner: Runner, kernel: str, size: int, folder: str, repeats: int) -> dict[str, float]:
    """All runners of one size must agree on the results."""
    results = Path(folder, f"{kernel}-{size}")
    runs = [runner.measure("once", kernel, results, size) for _ in range(repeats)]
    return min(runs, key=lambda run: run["cpu"])


def shadow_ratio(run: dict[str, float]) -> float:
    return 1024 * run["added_kib"] / run["bytes"]


def main() -> int:
    parser = common_options(__doc__)
    parser.add_argument("kernels", nargs="*", help="kernels to time (default: all)")
    parser.add_argument("--no-peer", action="store_true", help="leave oclgrind out")
    options = parser.parse_intermixed_args()
    if unknown := set(options.kernels) - set(SIZES):
        parser.error(f"no kernel {', '.join(unknown)}; there are {', '.join(SIZES)}")
    if not options.no_peer and not shutil.which("oclgrind"):
        sys.exit("The peer is Debian's oclgrind: apt-get install oclgrind, or pass --no-peer.")
    bench = Bench(options, ["cuda_bench", "bench_opencl"])
    plain = bench.glassgpu("interp", threads=1)
    check = Runner("check", [plain.command[0], "check", plain.command[-1]])
    peer_options = ["--data-races", "--uninitialized", "--num-threads", "1"]
    peer = Runner("oclgrind", ["oclgrind", *peer_options, str(bench.build / "bench/bench_opencl")])

    print("CPU time of one launch on one thread. Shadow is added memory over the bytes of data.")
    print(
        f"{'kernel':11}{'check ms':>9}{'x interp':>9}{'oclgrind x':>11}{'shadow':>8}{'at 10x':>8}"
    )
    slowdowns, speedups = [], []
    for kernel in options.kernels or SIZES:
        small, usual = SIZES[kernel]
        with tempfile.TemporaryDirectory() as folder:
            try:
                base = best(plain, kernel, usual, folder, REPEATS)
                checked = best(check, kernel, usual, folder, REPEATS)
                slowdowns.append(checked["cpu"] / base["cpu"])
                line = f"{kernel:11}{checked['cpu'] * 1e3:9.0f}{slowdowns[-1]:9.1f}"
                if not options.no_peer:
                    theirs = best(peer, kernel, small, folder, 1)["cpu"]
                    speedups.append(theirs / best(check, kernel, small, folder, REPEATS)["cpu"])
                line += f"{speedups[-1]:11.0f}" if speedups else " " * 11
                if large := SQUARES.get(kernel, 10 * usual * (kernel in LINES)):
                    tenfold = best(check, kernel, large, folder, 1)
                    line += f"{shadow_ratio(checked):8.1f}{shadow_ratio(tenfold):8.1f}"
            except Failure as failure:
                print(f"{kernel:11}FAILED on {failure}")
                return 1
        print(line, flush=True)
    mean = statistics.geometric_mean
    print(f"Slower than the interpreter: mean {mean(slowdowns):.1f}, most {max(slowdowns):.1f}")
    if speedups:
        print(f"Faster than oclgrind: mean {mean(speedups):.0f}, least {min(speedups):.0f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
