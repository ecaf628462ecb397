#!/usr/bin/env bash
# The base package, from a wheel and from a git URL, must run its main job with no torch, no
# compiler and no network.
set -euo pipefail
checkout="$(cd "$(dirname "$0")/.." && pwd)"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

python -m build --wheel --outdir wheels "$checkout" >/dev/null
for source in wheels/*.whl "git+file://$checkout"; do
    echo "From $source"
    python -m venv --clear env
    CC=false CXX=false env/bin/pip install --quiet "$source"
    if env/bin/python -c 'import torch' 2>/dev/null; then
        echo "The base install brought torch." >&2
        exit 1
    fi
    unshare --map-root-user --net env PATH="$scratch/env/bin" rig simulate
done
