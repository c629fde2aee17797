"""The `gemmjit` command, which is part of the package, and the functions that it serves."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from ._native import Error

_PROGRAM = str(Path(__file__).parent / "bin" / "gemmjit")


def _environment() -> dict[str, str]:
    """PyTorch's and CuPy's wheels bring NVRTC and cuBLAS in folders that only Python knows of."""
    folders = [str(folder) for root in sys.path if root for folder in sorted(Path(root).glob("nvidia/cu*/lib"))]
    path = ":".join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), *folders]))
    return {**os.environ, "LD_LIBRARY_PATH": path} if folders else dict(os.environ)


def _ask(*arguments: str) -> Any:
    done = subprocess.run(
        [_PROGRAM, *arguments], env=_environment(), capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode != 0:
        raise Error(done.stderr.strip() or f"gemmjit ended with the status {done.returncode}")
    sys.stderr.write(done.stderr)
    return json.loads(done.stdout)


def _target_option(target: str | Sequence[str] | None) -> list[str]:
    targets = [target] if isinstance(target, str) else target or []
    return [f"--target={one}" for one in targets]


def warm(*workloads: str | os.PathLike[str], target: str | Sequence[str] | None = None) -> dict[str, int]:
    """Compiles into the cache the kernels for workload files, and for lines such as "m=64 n=1..512 k=64 type=bf16".

    `target` names the GPUs ("gfx942", "h100"), which need not be present; the default is this machine's. Returns the
    counts of problems, and of kernels compiled, cached and failed. Raises Error if anything was left out.
    """
    arguments = []
    for workload in workloads:
        is_line = isinstance(workload, str) and "=" in workload and not os.path.exists(workload)
        arguments += ["-e", str(workload)] if is_line else [os.path.abspath(workload)]
    counts: dict[str, int] = _ask("warm", "--json", *_target_option(target), *arguments)
    return counts


def cached_kernels(*, target: str | Sequence[str] | None = None) -> list[dict[str, Any]]:
    """Returns what `gemmjit cache list --json` prints: each kernel's key, target, problem, bytes and more."""
    kernels: list[dict[str, Any]] = _ask("cache", "list", "--json", *_target_option(target))
    return kernels


def main() -> NoReturn:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(_PROGRAM, [_PROGRAM, *sys.argv[1:]], _environment())
