#!/usr/bin/env bash
# Usage: lint.sh [--fix] BUILD_DIR [PATH...]. Checks the given paths, or the whole project.
set -euo pipefail
fix=false
if [[ $1 == --fix ]]; then
    fix=true
    shift
fi
build=$1
shift
paths=("${@:-.}")

# each PATTERN COMMAND...: runs the command on the files whose names match.
each() {
    local pattern=$1
    shift
    find "${paths[@]}" \( -name .git -o -samefile "$build" \) -prune -o -type f -print0 |
        { grep -zE "$pattern" || true; } | xargs -0 -r "$@"
}

c_family='\.(c|h|cu|cuh|cl|cpp)$'
if $fix; then
    each "$c_family" clang-format-19 -i
    each '\.py$' ruff format -q
    exit
fi

python3 -B scripts/check_floors.py src
each "$c_family" clang-format-19 --dry-run -Werror
each '\.sh$|\.ci/run$' shellcheck
each '\.py$' ruff format -q --check
each '\.py$' ruff check -q
each '^(\./)?(scripts|bench|src)/.*\.py$' mypy --strict --cache-dir "$build/mypy"
each '\.c$' -n 4 -P "$(nproc)" clang-tidy-19 --quiet -p "$build" 2> >(grep -v 'warnings\? generated' >&2)
