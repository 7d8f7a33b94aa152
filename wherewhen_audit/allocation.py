"""The cores and memory that this process may use: the least that the machine, its cgroups and SLURM allow."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

CGROUP_ROOT = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")


def allocated_cores() -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    limits += _environment_number("SLURM_CPUS_PER_TASK") or _environment_number("SLURM_CPUS_ON_NODE")
    for words in (*_cgroup_words("cpu.max"), *_cgroup_words("cpu.cfs_quota_us", "cpu.cfs_period_us")):
        if words[0].isdigit():  # "max" and "-1" mean no limit
            limits.append(int(words[0]) // int(words[1]))
    return max(1, min(limits))


def allocated_memory_bytes() -> int:
    limits = [psutil.virtual_memory().total]
    limits += [megabytes * 2**20 for megabytes in _environment_number("SLURM_MEM_PER_NODE")]
    for cores in _environment_number("SLURM_CPUS_ON_NODE"):
        limits += [megabytes * 2**20 * cores for megabytes in _environment_number("SLURM_MEM_PER_CPU")]
    for words in (*_cgroup_words("memory.max"), *_cgroup_words("memory.limit_in_bytes")):
        if words[0].isdigit():
            limits.append(int(words[0]))
    return min(limits)


def thread_limit() -> int | None:
    return min(_environment_number("OMP_NUM_THREADS"), default=None)


def _environment_number(name: str) -> list[int]:
    """Empty if unset, or 0, which to SLURM means everything."""
    text = os.environ.get(name, "")
    return [int(text)] if text.isdigit() and int(text) else []


def _cgroup_words(*file_names: str) -> Iterator[list[str]]:
    """The files' content in each of this process's cgroups and their ancestors: SLURM limits the job, not the step."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []:
        _, controllers, path = line.split(":", 2)
        own = Path(path.lstrip("/"))
        for folder in (own, *own.parents):
            with suppress(OSError):
                yield " ".join((CGROUP_ROOT / controllers / folder / name).read_text() for name in file_names).split()
