#!/usr/bin/env bash
# What the NPU's reference driver pays to submit, and to map or copy. Usage: run_npu.sh BUILD_DIR
set -euo pipefail
cmake --build "$1" --target bench_npu >/dev/null
"$1/examples/npu/bench_npu"
