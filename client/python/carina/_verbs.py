"""A function for each verb. What is in memory reaches the program through a temporary folder."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Union

from carina._errors import ERROR_OF_STATUS, BudgetError, InputError, VerificationError
from carina._program import Option, call
from carina._results import Compilation, Inspection, Message, Sweep

if TYPE_CHECKING:
    from numpy.typing import NDArray

PathLike = Union[str, "os.PathLike[str]"]
# A file's path, or its contents.
File = Union[PathLike, bytes, bytearray, memoryview, Compilation]
Tensors = Union["NDArray[Any]", Sequence[Union["NDArray[Any]", PathLike, bytes]]]


@contextlib.contextmanager
def _scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="carina-") as folder:
        yield Path(folder)


def _on_disk(file: File, spare_path: Path) -> Path:
    if isinstance(file, (str, os.PathLike)):
        return Path(file)
    if not isinstance(file, (bytes, bytearray, memoryview, Compilation)):
        raise TypeError(f"the {spare_path.name} must be a path or bytes, not {type(file).__name__}")
    spare_path.write_bytes(bytes(file))
    return spare_path


def _tensors_on_disk(tensors: Tensors, scratch: Path) -> list[Path]:
    paths = []
    for index, tensor in enumerate(tensors if isinstance(tensors, (list, tuple)) else [tensors]):
        path = scratch / f"inputs[{index}]"
        if isinstance(tensor, (str, os.PathLike, bytes)):
            path = _on_disk(tensor, path)
        else:
            import numpy

            with path.open("wb") as file:
                numpy.save(file, tensor, allow_pickle=False)
        paths.append(path)
    return paths


def compile(
    model: File,
    *,
    accelerator: str | None = None,
    board: PathLike | None = None,
    server: str | None = None,
    format: Literal["tflite", "npz"] = "tflite",
    output: PathLike | None = None,
    **options: Option,
) -> Compilation:
    """Compiles a model for an accelerator or a board, here or on a server at HOST:PORT.

    With `output` the artifact is also written there, in the format that the extension names.
    """
    with _scratch_folder() as scratch:
        path = scratch / f"artifact.{format}" if output is None else Path(output).absolute()
        options |= {"accelerator": accelerator, "board": board, "server": server, "output": path, "json": True}
        report = call("compile", [_on_disk(model, scratch / "model")], options, scratch).checked()
        suffix = path.suffix.lower()
        return Compilation(path.read_bytes(), report, suffix if suffix in (".npz", ".c") else ".tflite")


def run(artifact: File, inputs: Tensors, **options: Option) -> list[NDArray[Any]]:
    """Simulates a compiled model on an array for each input, and returns an array for each output.

    Further sets of inputs are further inferences, whose outputs follow in the same list.
    """
    import numpy

    with _scratch_folder() as scratch:
        path = _on_disk(artifact, scratch / "artifact")
        input_paths = _tensors_on_disk(inputs, scratch)
        edges = call("inspect", [path], {"json": True}, scratch).checked()
        inferences = max(1, len(input_paths) // max(1, len(edges["inputs"])))
        output_paths = [scratch / f"{index}.npy" for index in range(inferences * len(edges["outputs"]))]
        call("run", [path], options | {"input": input_paths, "output": output_paths}, scratch).checked()
        return [numpy.load(output) for output in output_paths]


def verify(model: File, artifact: File, inputs: Tensors = (), **options: Option) -> Message:
    """Checks an artifact against the hardware's rules and its model, on these inputs or else on random ones.

    Returns the message `Verification`, or raises VerificationError.
    """
    with _scratch_folder() as scratch:
        files = [_on_disk(model, scratch / "model"), _on_disk(artifact, scratch / "artifact")]
        outcome = call("verify", files, {"input": _tensors_on_disk(inputs, scratch), **options, "json": True}, scratch)
    if outcome.report is not None and not outcome.report["passed"]:
        raise VerificationError(outcome.message, outcome.report)
    return outcome.checked()


def inspect(file: File, *, board: PathLike | None = None, **options: Option) -> Inspection:
    """Describes a model or an artifact. With `board`, raises InputError if it will not run there."""
    with _scratch_folder() as scratch:
        options |= {"board": board, "json": True}
        return Inspection(call("inspect", [_on_disk(file, scratch / "file")], options, scratch).checked())


def sweep(
    model: File,
    *,
    accelerator: str | Sequence[str] | None = None,
    board: PathLike | Sequence[PathLike] | None = None,
    server: str | None = None,
    **options: Option,
) -> Sweep:
    """Compiles a model for several accelerators, boards or budgets. A target that fails is a row, and no exception."""
    with _scratch_folder() as scratch:
        options |= {"accelerator": accelerator, "board": board, "server": server, "json": True}
        outcome = call("sweep", [_on_disk(model, scratch / "model")], options, scratch)
    if outcome.report is None:
        raise outcome.error()
    if outcome.status != 0 and ERROR_OF_STATUS.get(outcome.status) not in (InputError, BudgetError):
        # The compiler or the server failed on some target, and only the rows say how.
        messages = {verdict["job"]["message"] for verdict in outcome.report["results"]} - {""}
        raise dataclasses.replace(outcome, message="\n".join(sorted(messages))).error()
    return Sweep(outcome.report)


def example() -> bytes:
    """A small generated network to try things on."""
    with _scratch_folder() as scratch:
        call("example", [], {"output": scratch / "example"}, scratch).checked()
        return (scratch / "example").read_bytes()
