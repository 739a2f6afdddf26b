"""JSON-RPC with one `chatalog serve --stdio`.

Threads do the I/O, so one process can serve several event loops.
"""

import asyncio
import contextlib
import io
import itertools
import json
import os
import subprocess
import threading
import weakref
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, cast

from .errors import ChatalogError, InvalidError, ProcessError, _from_json

# A larger message would end the server.
MESSAGE_BYTES = 32 << 20
STDERR_LINES = 20

Params = Mapping[str, object]

_running: "weakref.WeakSet[Process]" = weakref.WeakSet()


class _Events(AsyncIterator[Any]):
    """Unlike a generator, this goes on after a wait for the next event has been cancelled."""

    def __init__(self, queue: asyncio.Queue[object]) -> None:
        self._queue = queue

    async def __anext__(self) -> Any:
        event = await self._queue.get()
        if isinstance(event, ChatalogError):
            self._queue.put_nowait(event)
            raise event
        return event


class Process:
    """The server ends when its input does, and so with this process at the latest."""

    def __init__(self, command: list[str]) -> None:
        pipe = subprocess.PIPE
        try:
            # The server gets its own session, so that Ctrl-C cannot stop it before the program's
            # last writes.
            self._child = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, start_new_session=True
            )
        except OSError as error:
            raise ProcessError(f"{command[0]} cannot be started: {error}") from error
        self.pid = self._child.pid
        self.parent = os.getpid()
        self.ids = itertools.count(1)
        # Why the process ended, and whether a caller has been told.
        self.failure: str | None = None
        self.is_reported = False
        self._is_ending = False
        self._input = cast(io.FileIO, self._child.stdin)
        self._lock = threading.Lock()
        self._calls: dict[int, Future[Any]] = {}
        self._followers: dict[int, Callable[[object], None]] = {}
        self._lines: SimpleQueue[bytes | None] = SimpleQueue()
        self._stderr: deque[bytes] = deque(maxlen=STDERR_LINES)
        self._stderr_reader = _start(self._read_stderr)
        self._reader = _start(self._read)
        _start(self._write)
        _running.add(self)
        self._send("initialize", {"clientId": "python", "protocolVersions": ["1.0.0"]})

    async def call(self, method: str, params: Params) -> Any:
        return await asyncio.wrap_future(self._send(f"chatalog/{method}", params))

    def tell(self, method: str, params: Params) -> None:
        """Calls a method that frees something, without waiting."""
        with contextlib.suppress(ProcessError):
            self._send(f"chatalog/{method}", params)

    @contextlib.asynccontextmanager
    async def follow(self, method: str, params: Params) -> AsyncIterator[AsyncIterator[Any]]:
        loop, follower = asyncio.get_running_loop(), next(self.ids)
        queue: asyncio.Queue[object] = asyncio.Queue()

        def receive(event: object) -> None:
            # The loop may have been closed without leaving the block.
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(queue.put_nowait, event)

        self._followers[follower] = receive
        try:
            await self.call(method, {**params, "id": follower})
            yield _Events(queue)
        finally:
            self._followers.pop(follower, None)
            self.tell("unfollow", {"id": follower})

    def end(self) -> None:
        """Lets the server answer the calls so far, and then exit."""
        self._is_ending = True
        self._lines.put(None)

    def wait(self) -> None:
        self._reader.join()

    def _send(self, method: str, params: Params) -> Future[Any]:
        number = next(self.ids)
        message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        try:
            text = json.dumps(message, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
        except (TypeError, ValueError) as error:
            raise InvalidError(f"an argument is not JSON: {error}", "invalid") from error
        # Half a surrogate pair has no UTF-8, and becomes an escape.
        line = text.encode(errors="backslashreplace") + b"\n"
        if len(line) > MESSAGE_BYTES:
            raise InvalidError("a call has at most 32 MiB of JSON", "invalid")
        future: Future[Any] = Future()
        # A call that has been sent cannot be cancelled.
        future.set_running_or_notify_cancel()
        with self._lock:
            if self.failure is not None:
                self.is_reported = True
                raise ProcessError(self.failure)
            self._calls[number] = future
        self._lines.put(line)
        return future

    def _write(self) -> None:
        # The reader reports the end of the process.
        with contextlib.suppress(OSError), self._input:
            while (line := self._lines.get()) is not None:
                rest = memoryview(line)
                while rest:
                    rest = rest[self._input.write(rest) :]

    def _read_stderr(self) -> None:
        with io.BufferedReader(cast(io.FileIO, self._child.stderr)) as lines:
            self._stderr.extend(lines)

    def _read(self) -> None:
        cause = ""
        try:
            with io.BufferedReader(cast(io.FileIO, self._child.stdout)) as lines:
                for line in lines:
                    # Only a kill leaves a line without its end.
                    if line.endswith(b"\n"):
                        self._receive(json.loads(line))
        except Exception as error:  # noqa: BLE001 (every waiting call must hear of it)
            cause = f"its output could not be read: {error!r}"
            self._child.kill()
        was_closed = self._is_ending
        self.end()
        code = self._child.wait()
        self._stderr_reader.join(timeout=1)
        cause = cause or b"".join(self._stderr).decode(errors="replace").strip()
        how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        failure = f"the chatalog process {how}" + (cause and f": {cause}")
        self._fail("the client was closed" if was_closed and code == 0 else failure)

    def _receive(self, message: dict[str, Any]) -> None:
        if message.get("method") == "chatalog/event":
            params = message["params"]
            if follower := self._followers.get(params["id"]):
                follower(_from_json(params["error"]) if "error" in params else params["event"])
        elif "id" in message:
            call = self._calls.pop(message["id"])
            if "error" in message:
                call.set_exception(_from_json(message["error"]))
            else:
                call.set_result(message["result"])

    def _fail(self, failure: str) -> None:
        with self._lock:
            calls, followers = list(self._calls.values()), list(self._followers.values())
            self.is_reported = bool(calls or followers)
            self.failure = failure
        for call in calls:
            call.set_exception(ProcessError(failure))
        for follower in followers:
            follower(ProcessError(failure))


def _start(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, name="chatalog", daemon=True)
    thread.start()
    return thread


def _close_inherited_pipes() -> None:
    """Otherwise a fork would keep its parent's server alive."""
    for process in _running:
        process._input.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_inherited_pipes)
