"""The processor that figures are quoted with."""

import os
import platform
from pathlib import Path


def available_threads() -> int:
    return len(os.sched_getaffinity(0))


def cpu_name() -> str:
    first_core = Path("/proc/cpuinfo").read_text().split("\n\n")[0]
    pairs = (line.partition(":") for line in first_core.splitlines())
    fields = {key.strip(): value.strip() for key, _, value in pairs}
    name = fields.get("model name", platform.machine())
    flags = fields.get("flags", "").split()
    vectors = "AVX-512" if "avx512f" in flags else "AVX2" if "avx2" in flags else None
    return f"{name} ({vectors})" if vectors else name
