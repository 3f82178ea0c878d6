"""Measures the time and memory of an eqgen command in a subprocess."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Cost:
    """`gigabytes` is the peak of the processes' resident memory, summed. Windows reports no `cpu_seconds`."""

    seconds: float
    cpu_seconds: float
    gigabytes: float


def measure_command(arguments: list[str], directory: Path) -> Cost:
    command = [sys.executable, "-m", "eqgen", *arguments]
    started, cpu, peak = time.perf_counter(), _get_children_cpu_seconds(), 0
    with tempfile.TemporaryFile() as errors:
        process = psutil.Popen(command, cwd=directory, stdout=subprocess.DEVNULL, stderr=errors)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
                peak = max(
                    peak, sum(member.memory_info().rss for member in (process, *process.children(recursive=True)))
                )
                process.wait(_POLL_SECONDS)
        if process.returncode:
            errors.seek(0)
            sys.exit(f"eqgen {' '.join(arguments)} failed:\n{errors.read().decode(errors='replace')}")
    return Cost(time.perf_counter() - started, _get_children_cpu_seconds() - cpu, peak / 1e9)


def _get_children_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system
