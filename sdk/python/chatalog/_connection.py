"""Starting the server when it is needed, and again after it has ended."""

import os
import threading

from ._binary import find_binary
from ._process import Process
from .errors import ProcessError


class Connection:
    def __init__(self, binary: str | None, arguments: list[str]) -> None:
        self._binary = binary
        self._arguments = arguments
        self._lock = threading.Lock()
        self._process: Process | None = None

    @property
    def own(self) -> Process | None:
        """The latest process, unless it was inherited in a fork."""
        process = self._process
        return process if process and process.parent == os.getpid() else None

    def process(self) -> Process:
        """A running process. If the last one died unnoticed, this first raises once."""
        with self._lock:
            process = self.own
            if process and process.failure is None:
                return process
            self._process = None
            if process and process.failure and not process.is_reported:
                raise ProcessError(process.failure)
            self._process = Process([self._binary or find_binary(), *self._arguments])
            return self._process

    def end(self) -> Process | None:
        """Ends the process without waiting, and returns it."""
        with self._lock:
            process, self._process = self.own, None
        if process:
            process.end()
        return process
