"""A client of Chatalog, the session store for coding agents."""

from ._binary import find_binary
from .client import Chatalog, Recording, exchange
from .errors import (
    AgentError,
    BusyError,
    ChatalogError,
    ConflictError,
    InvalidError,
    NotFoundError,
    ProcessError,
    StorageError,
)

__all__ = [
    "AgentError",
    "BusyError",
    "Chatalog",
    "ChatalogError",
    "ConflictError",
    "InvalidError",
    "NotFoundError",
    "ProcessError",
    "Recording",
    "StorageError",
    "exchange",
    "find_binary",
]
