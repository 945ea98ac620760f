"""The processor that the figures come from."""

import os
import platform
from pathlib import Path


def _cpu_field(name: str) -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        key, _, value = line.partition(":")
        if key.strip() == name:
            return value.strip()
    return ""


def cpu_has(flag: str) -> bool:
    """Takes a flag as /proc/cpuinfo spells it, such as avx512ifma."""
    return flag in _cpu_field("flags").split()


def cpu_model() -> str:
    name = _cpu_field("model name") or platform.machine()
    family = _cpu_field("cpu family")
    # A hypervisor often hides the generation from the name.
    return f"{name} (family {family}, model {_cpu_field('model')})" if family else name


def cores() -> int:
    return len(os.sched_getaffinity(0))
