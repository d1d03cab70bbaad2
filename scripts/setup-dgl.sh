#!/usr/bin/env bash
# DGL is only a benchmark peer. It needs an older PyTorch, and so an environment of its own.
set -euo pipefail
cd "$(dirname "$0")/.."

[[ -z ${EDGEWISE_DGL_PYTHON:-} && ! -x .cache/dgl/bin/python ]] || exit 0
if ! command -v micromamba >/dev/null; then
  echo "setup: DGL needs micromamba, which is not on the PATH; the benchmark will run without DGL"
  exit 0
fi
echo "setup: installing DGL from conda-forge into .cache/dgl"
micromamba create --yes --quiet --prefix "$PWD/.cache/dgl" --channel conda-forge \
  dgl=2.2.1 'pytorch=*=cpu_mkl*' 'torchdata<0.10' scipy pandas pyyaml pydantic
