"""Builds the harness's C files for this machine."""

import os
import shlex
import subprocess
from pathlib import Path

_COMPILER = shlex.split(os.environ.get("CC") or "cc")


def compiler_version() -> str:
    return subprocess.check_output([*_COMPILER, "--version"], text=True).splitlines()[0]


def build_library(source: Path, folder: Path, *flags: str) -> Path:
    library = folder / source.with_suffix(".so").name
    options = ("-O3", "-march=native", "-shared", "-fPIC", *flags)
    subprocess.run([*_COMPILER, *options, source, "-o", library], check=True)
    return library
