"""Timing the whole of `amr run` in processes of its own. A GPU may serve only one process, so start none here first."""

import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from amr.case import Case
from amr.errors import RunError
from amr.support.interpreter import python_command


def finds_gpu() -> bool:
    """Whether a fresh process can start one."""
    return _python("from amr.device import start; sys.exit(not start('auto').has_own_memory)").returncode == 0


def warm_seconds(case: Case) -> float:
    """From the start of the process to its exit, after a run of no steps has filled the cache of kernels."""
    _run_seconds(case, "--set", "time.max_steps=0")
    return _run_seconds(case)


def _run_seconds(case: Case, *options: str) -> float:
    with TemporaryDirectory(prefix="amr-bench-") as folder:
        source, output = Path(folder, "case.toml"), Path(folder, "run")
        source.write_text(case.to_toml(), encoding="utf-8")
        began = time.perf_counter()
        done = _python("from amr.cli import main; main()", "run", str(source), "--output", str(output), *options)
        seconds = time.perf_counter() - began
    if done.returncode:
        raise RunError(f"`amr run` ended with status {done.returncode}. {done.stderr}".strip())
    return seconds


def _python(code: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(python_command(code, *arguments), capture_output=True, text=True, errors="replace")
