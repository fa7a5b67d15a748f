"""Runs `carina-vela`: the program that CARINA_VELA names, or else the wheel's, or else the one on the PATH."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Sequence


class VelaError(RuntimeError):
    """A compilation that failed, with the exit status of `carina-vela`."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


def _program() -> str:
    if named := os.environ.get("CARINA_VELA"):
        return named
    try:
        from carina._program import locate
    except ImportError:  # The programs came from the archive or the Debian package.
        return "carina-vela"
    return locate("carina-vela")


def main(args: Sequence[str | os.PathLike[str]] | None = None) -> int:
    """Compiles as Vela's command line says, and returns 0.

    Callers ignore the result, so a failure raises VelaError. The output goes through `sys.stdout`, which they redirect.
    """
    program = _program()
    words = [program, *(sys.argv[1:] if args is None else args)]
    try:
        result = subprocess.run(words, capture_output=True, encoding="utf-8", errors="replace", check=False)
    except OSError as error:
        raise VelaError(f"error: cannot run {program}: {error.strerror}; install Carina, or set CARINA_VELA") from error
    sys.stdout.write(result.stdout)
    if result.returncode != 0:
        message = result.stderr.strip() or f"error: {program} ended with status {result.returncode}"
        raise VelaError(message, max(result.returncode, 1))
    sys.stderr.write(result.stderr)
    return 0


def command() -> int:
    """The `vela` command: main() with a message and an exit status in the place of an exception."""
    try:
        return main()
    except VelaError as error:
        print(error, file=sys.stderr)
        return error.status
