"""The client."""

import asyncio
import contextlib
import os
import re
import uuid
import weakref
from collections.abc import AsyncIterator, Mapping
from datetime import UTC, datetime
from typing import Any, Literal, Self, Unpack, cast

from . import types
from ._connection import Connection
from ._process import Process
from .errors import InvalidError

StrPath = str | os.PathLike[str]

_shared: "weakref.WeakValueDictionary[str | None, Chatalog]" = weakref.WeakValueDictionary()


class Chatalog:
    """A data directory, which is that of the `chatalog` command unless `data_dir` names another.

    The first call starts a `chatalog` process. Calls run in the order in which they were made, and
    a write that has returned is durable. With `import_history`, the process also imports the
    agents' own files in the background.

    A `session` is a URI, a link, or a unique start or end of an id. Where a chat is needed, it
    stands for the default chat unless it is a link to another.
    """

    def __init__(
        self,
        data_dir: StrPath | None = None,
        *,
        binary: StrPath | None = None,
        import_history: bool = False,
    ) -> None:
        arguments = ["serve", "--stdio"]
        if data_dir is not None:
            arguments += ["--data-dir", _absolute(data_dir)]
        if not import_history:
            arguments.append("--no-import")
        self._connection = Connection(None if binary is None else os.fspath(binary), arguments)
        weakref.finalize(self, self._connection.end)

    @staticmethod
    def shared(data_dir: StrPath | None = None) -> "Chatalog":
        """The one client of a data directory. Its process ends once nothing refers to it."""
        path = None if data_dir is None else _absolute(data_dir)
        return _shared.get(path) or _shared.setdefault(path, Chatalog(path))

    @property
    def pid(self) -> int | None:
        """The id of the `chatalog` process, while one runs."""
        process = self._connection.own
        return process.pid if process and process.failure is None else None

    async def close(self) -> None:
        """Waits for the calls so far, and ends the process. A later call starts another."""
        if process := self._connection.end():
            await asyncio.to_thread(process.wait)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def call(self, method: str, **params: object) -> Any:
        """Calls the server's method `chatalog/<method>`."""
        return await self._connection.process().call(method, params)

    async def list_sessions(
        self, *, limit: int | None = 50, after: str | None = None, **filters: Unpack[types.Filters]
    ) -> types.Page:
        """A page of sessions, the latest first. `after` is the last page's `nextCursor`."""
        page = await self.call("listSessions", limit=limit, after=after, **_filters(filters))
        return cast(types.Page, page)

    async def search(
        self,
        text: str,
        *,
        limit: int = 50,
        everything: bool = False,
        regex: bool = False,
        **filters: Unpack[types.Filters],
    ) -> types.SearchResults:
        """The sessions that have all the words, as `chatalog search` finds them."""
        params = {"text": text, "limit": limit, "everything": everything, "regex": regex}
        return cast(types.SearchResults, await self.call("search", **params, **_filters(filters)))

    async def usage(
        self,
        *,
        by: Literal["day", "week", "month", "project", "provider", "model", "session"] = "day",
        until: str | None = None,
        **filters: Unpack[types.Filters],
    ) -> types.UsageReport:
        """Tokens and cost. With `until`, only the calls before that time count."""
        report = await self.call("usage", by=by, until=until, **_filters(filters))
        return cast(types.UsageReport, report)

    async def read(
        self,
        session: str,
        *,
        last: int | None = None,
        before: int | None = None,
        rewound: bool = False,
    ) -> types.Conversation:
        """A session with its chats. A page has the `last` turns among the first `before`."""
        read = await self.call("read", channel=session, last=last, before=before, rewound=rewound)
        return cast(types.Conversation, read)

    async def create_session(
        self,
        provider: str,
        *,
        id: str | None = None,
        title: str | None = None,
        workspace: StrPath | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> types.Row:
        """Creates a session. If one has this `id`, it only gets the given values."""
        row = await self.call(
            "createSession",
            provider=provider,
            id=id,
            title=title,
            workspace=None if workspace is None else _folder(workspace),
            metadata=dict(metadata or {}),
        )
        return cast(types.Row, row)

    async def delete_session(self, session: str) -> None:
        """Deletes a session for good."""
        await self.call("deleteSession", channel=session)

    async def append_turn(self, session: str, turn: types.Turn) -> None:
        """Appends a finished turn. Its id must be new, so a retry never stores it twice."""
        await self.call("appendTurn", channel=session, turn=turn)

    @contextlib.asynccontextmanager
    async def record(self, session: str) -> AsyncIterator["Recording"]:
        """Streams turns into a chat. A turn that still runs after the block ends as an error."""
        process = self._connection.process()
        number = next(process.ids)
        try:
            await process.call("startRecording", {"id": number, "channel": session})
            yield Recording(process, number)
        except BaseException:
            process.tell("finishRecording", {"id": number})
            raise
        await process.call("finishRecording", {"id": number})

    async def get_metadata(self, session: str) -> dict[str, str]:
        """The text of every key that has a value."""
        entries = (await self.call("getMetadata", channel=session))["metadata"]
        return {it["key"]: it["value"] for it in entries}

    async def set_metadata(self, session: str, values: Mapping[str, str | None]) -> None:
        """Sets keys of `chatalog meta keys`, or any other, to texts. `None` unsets one."""
        await self.call("setMetadata", channel=session, values=dict(values))

    async def set_host_values(self, session: str, values: Mapping[str, types.Json]) -> None:
        """Sets small values that rows show, and filters match, as `host`. `None` unsets one."""
        await self.call("setHostValues", channel=session, values=dict(values))

    @contextlib.asynccontextmanager
    async def follow_list(self) -> AsyncIterator[AsyncIterator[types.ListEvent]]:
        """The changes to the list from now on, whichever process makes them."""
        async with self._connection.process().follow("followList", {}) as events:
            yield events

    @contextlib.asynccontextmanager
    async def follow_chat(
        self, session: str, *, last: int | None = None
    ) -> AsyncIterator[AsyncIterator[types.ChatEvent]]:
        """A snapshot of a chat's `last` turns, or 50, and then each change."""
        params = {"channel": session, "last": last}
        async with self._connection.process().follow("followChat", params) as events:
            yield events

    async def send(
        self,
        session: str,
        text: str,
        *,
        turn_id: str | None = None,
        approve_all: bool = False,
        as_text: bool = False,
    ) -> types.Sent:
        """Queues a message for the chat's agent, which is denied any permission by default.

        A `turn_id` makes a retry safe. `as_text` keeps the message from running as a slash command.
        """
        params = {"turnId": turn_id, "approveAll": approve_all, "asText": as_text}
        return cast(types.Sent, await self.call("send", channel=session, text=text, **params))

    async def wait_for(self, sent: types.Sent) -> types.Turn:
        """Waits until a message's turn has ended, with any outcome. Other calls go on meanwhile."""
        params = {"channel": sent["openLink"], "turnId": sent["turnId"]}
        async with self._connection.process().follow("followTurn", params) as events:
            return cast(types.Turn, await anext(events))

    async def cancel(self, session: str) -> str | None:
        """Asks the running turn to stop, and returns its id."""
        return cast(str | None, await self.call("cancel", channel=session))

    async def list_tools(self) -> list[types.Tool]:
        """The session tools, to offer to a model."""
        return cast(list[types.Tool], (await self.call("listTools"))["tools"])

    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, types.Json] | None = None,
        *,
        caller: str | None = None,
    ) -> types.ToolResult:
        """Runs a session tool without asking anyone. `caller` is the calling chat's link."""
        result = await self.call(
            "callTool", name=name, arguments=dict(arguments or {}), caller=caller
        )
        return cast(types.ToolResult, result)


class Recording:
    """A chat that is being streamed into."""

    def __init__(self, process: Process, number: int) -> None:
        self._process = process
        self._number = number

    async def feed(self, *events: types.AgentEvent) -> None:
        """Applies events, and returns once they are durable."""
        await self._process.call("feed", {"id": self._number, "events": events})

    async def prompt(self, text: str) -> None:
        """Starts a turn."""
        message: types.Json = {"text": text, "origin": {"kind": "user"}}
        await self.feed({"type": "userMessage", "data": {"message": message}})

    async def text(self, delta: str) -> None:
        """Extends the answer."""
        await self.feed({"type": "textDelta", "data": delta})

    async def end_turn(self) -> None:
        """Completes the turn."""
        await self.feed({"type": "idle"})


def exchange(prompt: str, reply: str, *, id: str | None = None) -> types.Turn:
    """A complete turn in which an agent has just answered a person with text."""
    return {
        "id": id or str(uuid.uuid4()),
        "state": "complete",
        "startedAt": datetime.now(UTC).isoformat(),
        "message": {"text": prompt, "origin": {"kind": "user"}},
        "responseParts": [{"kind": "markdown", "id": "p0", "content": reply}],
    }


def _absolute(path: StrPath) -> str:
    return os.path.abspath(os.path.expanduser(path))


def _folder(folder: StrPath) -> str:
    is_uri = isinstance(folder, str) and "://" in folder
    return os.fspath(folder) if is_uri else _absolute(folder)


def _filters(filters: types.Filters) -> dict[str, object]:
    # The server ignores members that it does not know, and would list too much.
    if unknown := filters.keys() - types.Filters.__annotations__.keys():
        raise InvalidError(f"there is no filter {min(unknown)!r}", "invalid")
    params = {re.sub("_(.)", lambda it: it[1].upper(), name): it for name, it in filters.items()}
    if workspace := filters.get("workspace"):
        params["workspace"] = _folder(workspace)
    return params
