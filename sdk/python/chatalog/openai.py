"""A session for the OpenAI Agents SDK."""

from typing import Any, cast

from agents import SessionSettings, TResponseInputItem, Usage
from agents.memory import SessionABC

from .client import Chatalog, StrPath


class ChatalogSession(SessionABC):
    """The `session` of a run, stored as `openai-agents:/<session_id>`.

    Sessions of one `data_dir` share a process.
    """

    def __init__(
        self,
        session_id: str,
        data_dir: StrPath | None = None,
        *,
        session_settings: SessionSettings | None = None,
        client: Chatalog | None = None,
    ) -> None:
        self.session_id = session_id
        self.session_settings = session_settings
        self.client = client or Chatalog.shared(data_dir)

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        return cast(list[TResponseInputItem], await self._call("getItems", limit=limit))

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        await self._call("addItems", items=items)

    async def pop_item(self) -> TResponseInputItem | None:
        return cast(TResponseInputItem | None, await self._call("popItem"))

    async def clear_session(self) -> None:
        """Empties what the model sees. The turns stay until the session is deleted."""
        await self._call("clear")

    async def add_usage(self, usage: Usage, model: str | None = None) -> None:
        """Adds a run's `context_wrapper.usage` to the last turn, since items have no tokens."""
        tokens = {
            "inputTokens": usage.input_tokens,
            "outputTokens": usage.output_tokens,
            "cacheReadTokens": usage.input_tokens_details.cached_tokens,
            "model": model,
        }
        await self._call("addUsage", usage=tokens)

    async def _call(self, method: str, **params: object) -> Any:
        return await self.client.call(f"openai/{method}", sessionId=self.session_id, **params)
