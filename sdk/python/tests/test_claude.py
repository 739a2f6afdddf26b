import itertools
import shutil

import pytest
from chatalog.claude import ChatalogSessionStore
from claude_agent_sdk import (
    ClaudeAgentOptions,
    ResultMessage,
    list_sessions_from_store,
    query,
    rename_session_via_store,
)
from claude_agent_sdk.testing import run_session_store_conformance
from claude_agent_sdk.types import SessionStore

pytestmark = pytest.mark.anyio

KEY = {"project_key": "shop", "session_id": "s"}


async def run(prompt, **options):
    store = ChatalogSessionStore(data_dir="data")
    options = ClaudeAgentOptions(session_store=store, allowed_tools=["Agent"], **options)
    messages = [it async for it in query(prompt=prompt, options=options)]
    await store.client.close()
    return [it for it in messages if isinstance(it, ResultMessage)][-1].session_id


async def test_the_conformance_suite_with_every_optional_method():
    for name in ["list_sessions", "list_session_summaries", "delete", "list_subkeys"]:
        assert getattr(ChatalogSessionStore, name) is not getattr(SessionStore, name)
    numbers = itertools.count()
    await run_session_store_conformance(lambda: ChatalogSessionStore(f"data{next(numbers)}"))


async def test_entries_come_back_exactly_and_a_retry_adds_nothing(store):
    sessions = ChatalogSessionStore(client=store)
    entry = {"type": "x", "uuid": "a", "n": [2**80, 0.1, -0.0], "s": "\ud83d \0 \u2028 🛒"}
    for _ in range(2):
        await sessions.append(KEY, [entry, {"type": "tag"}])
    assert await sessions.load(KEY) == [entry, {"type": "tag"}, {"type": "tag"}]


async def test_words_that_reach_no_turn_are_logged(store, caplog):
    entry = {"type": "later", "message": {"role": "user", "content": "Where do these words go?"}}
    await ChatalogSessionStore(client=store).append(KEY, [entry])
    assert "shop/s.jsonl" in caplog.text


async def test_a_real_run_resumes_from_the_store_alone(model, command, home, caplog):
    session = await run("SUBAGENT: Weigh the quinces")
    shutil.rmtree(home / ".claude")
    assert await run("Now the medlars", resume=session) == session
    assert any("quinces" in it and "medlars" in it for it in model())
    await run("/compact", resume=session)
    assert await run("Last the sloes", continue_conversation=True) == session

    for word in ["quinces", "medlars", "sloes"]:
        [hit] = command("search", word)["sessions"]
        assert hit["session"] == f"claude:/{session}"
    assert hit["usage"]["outputTokens"] > 0 and hit["workingDirectory"] == home.as_uri()
    main, subagent = command("show", session)["chats"]
    assert "ompact" in str(main["turns"]) and "activeTurn" not in main
    assert subagent["origin"]["chat"] == main["resource"]
    assert subagent["turns"][0]["message"]["text"] == "Weigh the quinces"
    assert not caplog.records

    store = ChatalogSessionStore("data")
    for title in ["Orchard", "Hedge"]:
        await rename_session_via_store(store, session, title)
        assert [it.summary for it in await list_sessions_from_store(store)] == [title]
    assert command("list")["sessions"][0]["title"] == "Hedge"


async def test_a_real_run_that_is_also_imported_is_one_session(model, command):
    session = await run("Weigh the quinces")
    before = command("show", session)["chats"], command("usage")["total"]
    assert command("import")["added"] == 0
    assert (command("show", session)["chats"], command("usage")["total"]) == before
    assert len(command("list")["sessions"]) == 1
