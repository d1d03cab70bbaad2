"""Chooses a schedule by timing a few, for those who ask."""

import contextlib
import hashlib
import itertools
import os
import platform
from collections.abc import Callable, Iterable, Mapping
from math import inf
from pathlib import Path
from time import perf_counter

import torch

from edgewise import ir

Trial = Callable[[], object]
"""Runs a program under one schedule, and waits for it."""

# For each option, the settings to try beside the default.
_CPU_SETTINGS = (
    ("prefetch-bytes=0", "prefetch-bytes=2048", "prefetch-bytes=32768"),
    ("block-bytes=16384", "block-bytes=262144"),
    ("stream-bytes=1048576", "stream-bytes=4294967295"),
    ("fused-matrix=16384",),
)
_GPU_SETTINGS = (
    ("threads=64", "threads=256"),
    ("in-flight=2", "in-flight=8"),
    ("row-lanes=4", "row-lanes=32"),
    ("segment-edges=32", "segment-edges=512"),
)
_ROUNDS = 7
# A smaller gain is as likely to be noise.
_LEAST_GAIN = 1.03
_FORMAT_VERSION = 1

_enabled: bool | None = None


def set_autotune(enabled: bool) -> None:
    """Turns the autotuner on or off, for all threads. It starts on if ``EDGEWISE_AUTOTUNE`` is 1.

    While it is on, a program's first call on graphs of some size times several schedules on that
    call's arguments, and later calls and processes use the fastest. Schedules may round
    differently, so results can then differ in their last bits from one tuning to another.
    """
    global _enabled
    _enabled = bool(enabled)


def is_enabled() -> bool:
    global _enabled
    if _enabled is None:
        setting = os.environ.get("EDGEWISE_AUTOTUNE", "")
        if setting not in ("", "0", "1"):
            raise ValueError(f"EDGEWISE_AUTOTUNE must be 0 or 1, got {setting!r}")
        _enabled = setting == "1"
    return _enabled


def choose(problem: str, on_gpu: bool, prepare: Callable[[str], Trial], folder: Path | None) -> str:
    """The schedule that `folder` keeps for `problem` on this machine, or else the fastest."""
    options = _GPU_SETTINGS if on_gpu else _CPU_SETTINGS
    if folder is None:
        return _search(options, prepare)
    key = hashlib.sha256(f"{_FORMAT_VERSION} {platform.node()} {problem}".encode()).hexdigest()
    path = folder / f"{key[:32]}.schedule"
    with contextlib.suppress(OSError, UnicodeError):
        kept = path.read_text()
        if kept.endswith("\n") and set(kept.split()) <= set().union(*options):
            return kept.strip()
    schedule = _search(options, prepare)
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(schedule + "\n")
    return schedule


def _search(options: tuple[tuple[str, ...], ...], prepare: Callable[[str], Trial]) -> str:
    """Varies each option by itself, and then lets the winners meet alone and together."""
    default = prepare("")

    def race(schedules: Iterable[str]) -> dict[str, float]:
        trials = {"": default}
        for schedule in schedules:
            # A schedule can take a kernel past the compiler's limits.
            with contextlib.suppress(ir.CompileError):
                trials[schedule] = prepare(schedule)
        return _least_seconds(trials)

    seconds = race(itertools.chain(*options))
    winners = [best for settings in options if (best := _best(settings, seconds))]
    finalists = [*winners, " ".join(winners)]
    return _best(finalists, race(finalists)) if winners else ""


def _best(schedules: Iterable[str], seconds: Mapping[str, float]) -> str:
    gaining = (name for name in schedules if seconds.get(name, inf) * _LEAST_GAIN < seconds[""])
    return min(gaining, key=seconds.__getitem__, default="")


def _least_seconds(trials: Mapping[str, Trial]) -> dict[str, float]:
    """They take turns, since a machine's speed drifts."""
    seconds = dict.fromkeys(trials, inf)
    for _ in range(_ROUNDS):
        for name, trial in trials.items():
            start = perf_counter()
            # A trial can need more than the call itself, if no backward pass will follow.
            with contextlib.suppress(MemoryError, torch.OutOfMemoryError):
                trial()
                seconds[name] = min(seconds[name], perf_counter() - start)
    return seconds
