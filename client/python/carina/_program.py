"""Finds and runs the `carina` program."""

from __future__ import annotations

import functools
import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Union

from carina._errors import ERROR_OF_STATUS, CarinaError, CarinaWarning, InternalError

Value = Union[str, int, float, "os.PathLike[str]"]
Option = Union[Value, Sequence[Value], Mapping[str, str], None]

# Protobuf's JSON writes 64-bit integers as strings. They are known by their fields' names, since a tensor's name may be
# all digits too. A test holds this against the schema.
INTEGER_FIELD = re.compile(r"(^|_)(bytes|cache_hits|cache_misses|cycles?|macs|offset|size)(_|$)")


@functools.cache
def locate(program: str) -> str:
    """The program that was installed with this package, whether or not its environment is active; else the PATH's."""
    site = Path(__file__).parents[1]
    folders = [site / "bin"]  # Where `pip install --target` puts it.
    for package in importlib.metadata.distributions(name="carina", path=[str(site)]):
        folders += [site / file.parent for file in package.files or [] if file.stem == program]
    return shutil.which(program, path=os.pathsep.join(map(str, folders))) or program


def words_of(options: Mapping[str, Option]) -> Iterator[str]:
    """Keyword arguments as a command line."""
    for name, option in options.items():
        flag = "--accelerator-config" if name == "accelerator" else "--" + name.replace("_", "-")
        if option is True:
            yield flag
        elif isinstance(option, Mapping):
            for key, text in option.items():
                yield from (flag, f"{key}={text}")
        elif option is not None and option is not False:
            for value in [option] if isinstance(option, str) or not isinstance(option, Sequence) else option:
                yield from (flag, os.fspath(value) if isinstance(value, os.PathLike) else str(value))


def with_integers(value: Any, field: str = "") -> Any:  # noqa: ANN401
    """Parsed JSON, with numbers in the place of the strings that stand for them."""
    if isinstance(value, dict) and field != "labels":
        return {name: with_integers(member, name) for name, member in value.items()}
    if isinstance(value, list):
        return [with_integers(item, field) for item in value]
    return int(value) if isinstance(value, str) and INTEGER_FIELD.search(field) else value


@dataclass(frozen=True)
class Outcome:
    """How a run of the program ended."""

    status: int
    message: str
    report: dict[str, Any] | None  # If it printed JSON.

    def error(self) -> CarinaError:
        kind = ERROR_OF_STATUS.get(self.status, InternalError)
        return kind(self.message or f"carina ended with status {self.status}", self.report)

    def checked(self) -> dict[str, Any]:
        """The report, or an empty one. Raises if the run failed."""
        if self.status != 0:
            raise self.error()
        return self.report or {}


def call(verb: str, files: Sequence[Path], options: Mapping[str, Option], scratch: Path) -> Outcome:
    """Runs a verb, and passes its warnings on. Messages name the files in `scratch` without their folder."""
    program = locate("carina")
    names = [os.path.join(os.curdir, file) if str(file).startswith("-") else str(file) for file in files]
    try:
        result = subprocess.run(
            [program, verb, *names, *words_of(options)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise InternalError(f"cannot run {program}: {error.strerror}") from error

    errors = []
    for line in result.stderr.replace(f"{scratch}{os.sep}", "").split("\n"):
        if line.startswith("warning: "):
            warnings.warn(line.removeprefix("warning: "), CarinaWarning, stacklevel=3)
        elif line and not line.startswith("note: "):
            errors.append(line.removeprefix("error: "))
    # A program that a signal has ended may have printed half of it.
    has_report = result.returncode >= 0 and result.stdout.startswith("{")
    report = with_integers(json.loads(result.stdout)) if has_report else None
    return Outcome(result.returncode, "\n".join(errors), report)
