#!/usr/bin/env bash
# Installs what is missing on Debian or Ubuntu: system packages, then a Python environment in .venv.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(
  build-essential ccache cmake git ninja-build
  clang-22 clang-format-22 clang-tidy-22 libclang-rt-22-dev lld-22
  libmlir-22-dev llvm-22-dev llvm-22-tools mlir-22-tools
  libgomp1 libgtest-dev libopenblas0-openmp nlohmann-json3-dev pkgconf python3-dev python3-venv
  g++-aarch64-linux-gnu qemu-user
  doxygen
)

install_system_packages() {
  local missing=() as_root=()
  for package in "${packages[@]}"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "setup: installing with apt-get: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  if ! apt-cache show libmlir-22-dev >/dev/null 2>&1; then
    echo "setup: this release's package sources have no MLIR 22." >&2
    echo "setup: add the LLVM project's apt repository for version 22, then run make again." >&2
    exit 1
  fi
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}"
}

install_python_packages() {
  if ! cmp -s requirements-dev.txt .venv/installed-requirements.txt; then
    echo "setup: installing requirements-dev.txt into .venv"
    [[ -x .venv/bin/pip ]] || python3 -m venv .venv
    .venv/bin/pip install --quiet -r requirements-dev.txt
    cp requirements-dev.txt .venv/installed-requirements.txt
  fi
  local site
  site=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
  echo "$PWD/python" >"$site/edgewise.pth"
  # torch.compile finds a backend among the entry points of installed distributions.
  mkdir -p "$site/edgewise_tree-0.dist-info"
  printf 'Metadata-Version: 2.1\nName: edgewise-tree\nVersion: 0\n' >"$site/edgewise_tree-0.dist-info/METADATA"
  printf '[torch_dynamo_backends]\nedgewise = edgewise.models.backend:edgewise\n' \
    >"$site/edgewise_tree-0.dist-info/entry_points.txt"
}

if command -v dpkg-query >/dev/null; then
  install_system_packages
else
  echo "setup: no apt here, so assuming the equivalents of: ${packages[*]}"
fi
install_python_packages
