"""Runs the built tools."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


def tool(name, *arguments, check=True, **options):
    command = [ROOT / "build" / "bin" / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=check, **options)
