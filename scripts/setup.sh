#!/usr/bin/env bash
# Installs what building and testing need on Debian or Ubuntu. Usage: setup.sh BUILD_DIR
set -euo pipefail
build=$1

packages=(
    build-essential cmake ninja-build pkg-config git python3 python3-venv
    llvm-19-dev clang-format-19 clang-tidy-19 shellcheck
    libglib2.0-dev libelf-dev libzstd-dev liblz4-dev libjansson-dev libpng-dev
)

missing=()
for package in "${packages[@]}"; do
    dpkg-query -W -f='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
done
if ((${#missing[@]})); then
    as_root=()
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -q
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "${missing[@]}"
fi

if [[ ! -x $build/tools/bin/mypy ]]; then
    python3 -m venv "$build/tools"
    "$build/tools/bin/pip" install -q 'ruff==0.14.*' 'mypy==1.18.*'
fi
