"""Compiles neural networks for Arm's Ethos-U NPUs.

    result = carina.compile("model.tflite", accelerator="ethos-u55-128")
    result.save("model_npu.tflite")

Each function runs a verb of the `carina` program. Any option of that verb is a keyword argument: `--max-sram 256KiB` is
`max_sram="256KiB"`, a switch is `True`, and an option that repeats takes a list.
"""

from carina._errors import (
    BudgetError,
    CarinaError,
    CarinaWarning,
    InputError,
    InternalError,
    ServerError,
    UsageError,
    VerificationError,
)
from carina._results import Compilation, Inspection, Message, Sweep
from carina._verbs import compile, example, inspect, run, sweep, verify

__all__ = [
    "BudgetError",
    "CarinaError",
    "CarinaWarning",
    "Compilation",
    "InputError",
    "Inspection",
    "InternalError",
    "Message",
    "ServerError",
    "Sweep",
    "UsageError",
    "VerificationError",
    "compile",
    "example",
    "inspect",
    "run",
    "sweep",
    "verify",
]
