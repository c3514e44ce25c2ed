"""Timing whole processes, for the benchmarks. Peak memory is read as Linux reports it."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MSDETECT = (sys.executable, "-m", "msdetect")
# A child's peak memory starts from its parent's, so a bare interpreter starts it and reports back.
_LAUNCHER = (
    "import os, subprocess, sys; child = subprocess.Popen(sys.argv[2:]); _, status, usage = os.wait4(child.pid, 0); "
    "open(sys.argv[1], 'w').write(str(usage.ru_maxrss)); sys.exit(os.waitstatus_to_exitcode(status))"
)


@dataclass(frozen=True)
class Timed:
    seconds: float
    megabytes: float
    output: str

    @property
    def json(self) -> Any:
        return json.loads(self.output)


def timed(*command: object, repeats: int = 1, cwd: Path | None = None) -> Timed:
    """The median wall-clock time and the highest peak memory of a command's runs."""
    runs = [_once([str(part) for part in command], cwd) for _ in range(repeats)]
    return Timed(statistics.median(run.seconds for run in runs), max(run.megabytes for run in runs), runs[-1].output)


def msdetect(*arguments: object, repeats: int = 1, cwd: Path | None = None) -> Timed:
    return timed(*MSDETECT, *arguments, "--json", repeats=repeats, cwd=cwd)


def _once(command: list[str], cwd: Path | None) -> Timed:
    with tempfile.TemporaryDirectory() as folder:
        peak, started = Path(folder, "peak"), time.perf_counter()
        launcher = [sys.executable, "-S", "-c", _LAUNCHER, os.fspath(peak)]
        done = subprocess.run(launcher + command, cwd=cwd, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - started
        if done.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
        return Timed(seconds, int(peak.read_text()) / 1024, done.stdout)
