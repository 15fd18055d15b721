"""The library's statuses, and the exceptions that carry them."""

from enum import IntEnum
from typing import Any

from ._results import Results


class Status(IntEnum):
    """A `csx_status`."""

    OK = 0
    INVALID_ARGUMENT = 1
    INVALID_CONFIG = 2
    INVALID_LOGITS = 3
    EMPTY_SUPPORT = 4
    BACKEND_UNAVAILABLE = 5
    OUT_OF_MEMORY = 6
    INTERNAL = 7
    REGULARIZER_FAILED = 8
    SNAPSHOT_DIFFERS = 9
    CALLBACK_FAILED = 10
    HANDED_BACK = 11
    LIST_TOO_SHORT = 12


class Error(Exception):
    """A failure that the library reported."""

    def __init__(self, message: str, status: Status) -> None:
        super().__init__(message)
        self.status = status

    def __reduce__(self) -> tuple[Any, ...]:
        # Process pools pickle exceptions, and the default would call __init__ with `args` alone.
        return Exception.__new__, (type(self), *self.args), self.__dict__


class ConfigError(Error, ValueError):
    """A config was refused."""

    def __init__(self, message: str) -> None:
        super().__init__(message, Status.INVALID_CONFIG)


class SnapshotError(Error, AssertionError):
    """A row differs from its snapshot."""

    def __init__(self, message: str) -> None:
        super().__init__(message, Status.SNAPSHOT_DIFFERS)


class HandedBackError(Error):
    """A device could not solve a row in f32. Its logits are as they were: give them to the CPU."""

    def __init__(self, message: str) -> None:
        super().__init__(message, Status.HANDED_BACK)


class RowError(Error):
    """Some rows failed, and are as they were. `results` has each status, and the solved rows."""

    def __init__(self, message: str, status: Status, results: Results) -> None:
        super().__init__(message, status)
        self.results = results
