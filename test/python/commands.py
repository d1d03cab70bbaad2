"""Runs the built tools."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / "build" / "bin"


def tool(name, *arguments, check=True, **options):
    command = [TOOLS / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=check, **options)
