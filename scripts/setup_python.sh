#!/usr/bin/env bash
# Installs the Python clients that tests/python runs, into BUILD_DIR/python. They take 1.6 GB.
# Usage: setup_python.sh BUILD_DIR
set -euo pipefail
venv=$1/python
requirements=$(dirname "$0")/../tests/python/requirements.txt

if ! cmp -s "$requirements" "$venv/requirements.txt"; then
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install -q --disable-pip-version-check --no-compile --no-deps \
        --only-binary :all: -r "$requirements"
    cp "$requirements" "$venv"
fi
