"""A session store for the Claude Agent SDK."""

import logging
from typing import cast

from claude_agent_sdk import __version__, fold_session_summary
from claude_agent_sdk.types import (
    SessionKey,
    SessionListSubkeysKey,
    SessionStore,
    SessionStoreEntry,
    SessionStoreListEntry,
    SessionSummaryEntry,
)

from .client import Chatalog, StrPath

# What a summary holds is up to each version of each SDK.
_SUMMARY_FORMAT = f"python {__version__}"

_logger = logging.getLogger("chatalog")


class ChatalogSessionStore(SessionStore):
    """The `session_store` of `ClaudeAgentOptions`. Stores of one `data_dir` share a process."""

    def __init__(self, data_dir: StrPath | None = None, *, client: Chatalog | None = None) -> None:
        self.client = client or Chatalog.shared(data_dir)

    async def append(self, key: SessionKey, entries: list[SessionStoreEntry]) -> None:
        for problem in await self.client.call("claude/append", key=_key(key), entries=entries):
            _logger.warning("entries are stored, but not all are in turns: %s", problem)

    async def load(self, key: SessionKey) -> list[SessionStoreEntry] | None:
        entries = await self.client.call("claude/load", key=_key(key))
        return cast(list[SessionStoreEntry] | None, entries)

    async def list_sessions(self, project_key: str) -> list[SessionStoreListEntry]:
        sessions = await self.client.call("claude/listSessions", projectKey=project_key)
        return [{"session_id": it["sessionId"], "mtime": it["mtime"]} for it in sessions]

    async def list_session_summaries(self, project_key: str) -> list[SessionSummaryEntry]:
        """Folds and saves the summaries of those sessions that have grown since the last call."""
        summaries: list[SessionSummaryEntry] = []
        for session in await self.client.call(
            "claude/listSessions", projectKey=project_key, format=_SUMMARY_FORMAT
        ):
            key: SessionKey = {"project_key": project_key, "session_id": session["sessionId"]}
            data = session.get("summary")
            if data is None:
                data = fold_session_summary(None, key, await self.load(key) or [])["data"]
                await self.client.call(
                    "claude/saveSummary",
                    key=_key(key),
                    format=_SUMMARY_FORMAT,
                    version=session["version"],
                    summary=data,
                )
            summaries.append(
                {"session_id": key["session_id"], "mtime": session["mtime"], "data": data}
            )
        return summaries

    async def delete(self, key: SessionKey) -> None:
        await self.client.call("claude/delete", key=_key(key))

    async def list_subkeys(self, key: SessionListSubkeysKey) -> list[str]:
        return cast(list[str], await self.client.call("claude/listSubkeys", key=_key(key)))


def _key(key: SessionKey | SessionListSubkeysKey) -> dict[str, object]:
    return {
        "projectKey": key["project_key"],
        "sessionId": key["session_id"],
        "subpath": key.get("subpath"),
    }
