#!/usr/bin/env bash
# Usage: fuzz.sh ptx|image SECONDS. Runs libFuzzer on a reader, starting from the examples.
set -euo pipefail
target=$1
build=build/fuzz
corpus=$build/corpus/$target

cmake -S . -B "$build" -G Ninja -DCMAKE_C_COMPILER=clang-19 \
    -DCMAKE_C_FLAGS='-fsanitize=fuzzer-no-link'
cmake --build "$build" --target "fuzz_$target"
if [[ ! -d $corpus ]]; then
    mkdir -p "$corpus"
    if [[ $target == ptx ]]; then
        nvcc --ptx -lineinfo examples/reduction.cu -o "$corpus/reduction"
        nvcc --ptx -G examples/vadd.cu -o "$corpus/vadd"
    else
        for mode in none speed size; do
            nvcc --fatbin -compress-mode="$mode" examples/vadd.cu -o "$corpus/$mode"
        done
        nvcc --cubin -lineinfo examples/vadd.cu -o "$corpus/cubin"
    fi
fi
G_SLICE=always-malloc "$build/tests/fuzz/fuzz_$target" -max_total_time="$2" -timeout=20 \
    -rss_limit_mb=4096 -artifact_prefix="$build/" "$corpus"
