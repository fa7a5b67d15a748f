"""An exception for each exit status of the program."""

from __future__ import annotations

from typing import Any


class CarinaError(Exception):
    """A failure, with the program's own sentence.

    `report` is the JSON that the program printed all the same, as it does after a missed gate; otherwise it is None.
    """

    def __init__(self, message: str, report: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.report = report


class InputError(CarinaError):
    """The model, an array or the configuration is at fault."""


class VerificationError(InputError):
    """The artifact breaks a rule of the hardware, or does not compute what the model does."""


class UsageError(CarinaError):
    """An option is unknown, or its value is wrong."""


class BudgetError(CarinaError):
    """A budget or a gate was missed, or the model does not fit its board."""


class ServerError(CarinaError):
    """The server could not be reached, or refused."""


class InternalError(CarinaError):
    """A fault of Carina's, or its program could not run."""


class CarinaWarning(UserWarning):
    """A warning of the program's."""


ERROR_OF_STATUS: dict[int, type[CarinaError]] = {1: InputError, 2: UsageError, 3: BudgetError, 4: ServerError}
