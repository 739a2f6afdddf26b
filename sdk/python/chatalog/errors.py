"""How calls fail."""

from typing import Any


class ChatalogError(Exception):
    """A call failed. Match on the class or on `kind`, since messages can be reworded."""

    def __init__(self, message: str, kind: str = "other") -> None:
        super().__init__(message)
        self.kind = kind


class NotFoundError(ChatalogError):
    """The session, chat or turn does not exist, or was deleted or excluded."""


class InvalidError(ChatalogError):
    """An argument is malformed, ambiguous or beyond a limit. Nothing was changed."""


class ConflictError(ChatalogError):
    """The id is taken, or another writer came first."""


class BusyError(ChatalogError):
    """The chat is running, or a database is locked. A later try can succeed."""


class AgentError(ChatalogError):
    """The chat's agent cannot be run."""


class StorageError(ChatalogError):
    """A database or the data directory failed."""


class ProcessError(ChatalogError):
    """The `chatalog` process did not start, or has ended.

    Every call that returned is stored. The call that raised this may or may not be.
    """

    def __init__(self, message: str, kind: str = "process") -> None:
        super().__init__(message, kind)


_INVALID_PARAMS = -32602
_CLASSES: dict[str, type[ChatalogError]] = {
    "sessionNotFound": NotFoundError,
    "sessionDeleted": NotFoundError,
    "sessionExcluded": NotFoundError,
    "chatNotFound": NotFoundError,
    "turnNotFound": NotFoundError,
    "invalid": InvalidError,
    "ambiguous": InvalidError,
    "duplicate": ConflictError,
    "conflict": ConflictError,
    "chatBusy": BusyError,
    "storeBusy": BusyError,
    "agent": AgentError,
    "store": StorageError,
}


def _from_json(error: dict[str, Any]) -> ChatalogError:
    fallback = "invalid" if error["code"] == _INVALID_PARAMS else "other"
    kind = error.get("data", {}).get("kind", fallback)
    return _CLASSES.get(kind, ChatalogError)(error["message"], kind)
