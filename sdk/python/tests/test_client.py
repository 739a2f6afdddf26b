import asyncio
import contextlib
import json
import os

import pytest
from chatalog import (
    AgentError,
    BusyError,
    Chatalog,
    ChatalogError,
    ConflictError,
    InvalidError,
    NotFoundError,
    ProcessError,
    exchange,
)

pytestmark = pytest.mark.anyio


async def new(store, provider="shop", **options):
    return (await store.create_session(provider, **options))["session"]


async def test_turns_are_listed_searched_paged_and_counted(store, home):
    session = await new(store, id="cart-1", workspace=".", metadata={"note": "é"})
    for prompt in ["One", "Two \u2028 pears", "Three"]:
        turn = exchange(prompt, "Done.")
        turn["usage"] = {"outputTokens": 5, "model": "small"}
        await store.append_turn(session, turn)
    await new(store, "other")

    [row] = (await store.list_sessions(workspace=home, include_archived=True))["sessions"]
    assert (row["session"], row["title"], row["turnCount"]) == ("shop:/cart-1", "One", 3)
    first = await store.list_sessions(limit=1)
    assert (await store.list_sessions(after=first["nextCursor"]))["sessions"] == [row]
    [hit] = (await store.search("pears"))["sessions"]
    assert hit["matches"][0]["turnNumber"] == 2
    for page in [store.read("cart", last=1, before=2), store.read(hit["matches"][0]["openLink"])]:
        [turn] = (await page)["chats"][0]["turns"]
        assert turn["message"]["text"] == "Two \u2028 pears"
    assert (await store.usage(by="model"))["total"]["outputTokens"] == 15
    assert (await store.usage(until="2020-01-01T00:00:00Z"))["rows"] == []
    assert (await store.get_metadata(session))["note"] == "é"


async def test_metadata_and_host_values_are_set_and_unset(store):
    session = await new(store, metadata={"note": "old"})
    await store.set_metadata(session, {"title": "Cart", "note": None})
    await store.set_host_values(session, {"ticket": 42, "user": "a"})
    await store.set_host_values(session, {"user": None, "team": ["b"]})
    with pytest.raises(InvalidError):
        await store.set_host_values(session, {"ticket": "x" * 5000})

    assert "note" not in await store.get_metadata(session)
    [row] = (await store.list_sessions(host={"ticket": 42}))["sessions"]
    assert (row["title"], row["host"]) == ("Cart", {"ticket": 42, "team": ["b"]})


async def test_errors_are_typed_and_leave_the_process_running(store):
    session, turn = await new(store), exchange("One", "Done.")
    await store.append_turn(session, turn)
    pid = store.pid
    for call, error in [
        (store.read("nothing"), NotFoundError),
        (store.append_turn(session, turn), ConflictError),
        (store.append_turn(session, {"id": "t"}), InvalidError),
        (store.append_turn(session, exchange("x" * (32 << 20), "")), InvalidError),
        (store.set_host_values(session, {"a": float("nan")}), InvalidError),
        (store.list_sessions(provider="shop"), InvalidError),
        (store.create_session("no provider"), InvalidError),
        (store.send(session, "Hi"), AgentError),
    ]:
        with pytest.raises(error):
            await call
    await store.delete_session(session)
    with pytest.raises(NotFoundError) as raised:
        await store.read(session)
    assert (raised.value.kind, store.pid) == ("sessionDeleted", pid)


async def test_another_client_follows_a_streamed_turn_and_the_list(store):
    async with Chatalog("data") as other, other.follow_list() as changes:
        session = await new(store)
        assert (await anext(changes))["data"]["session"] == session
        async with other.follow_chat(session) as events, store.record(session) as recording:
            assert (await anext(events))["type"] == "snapshot"
            await recording.prompt("Count")
            await recording.text("eleven")
            async for event in events:
                if "eleven" in json.dumps(event):
                    break
            with pytest.raises(BusyError):
                await other.append_turn(session, exchange("No", "room"))
            await recording.end_turn()

        async with other.follow_chat(session) as events:
            await store.delete_session(session)
            with pytest.raises(NotFoundError):
                async for _ in events:
                    pass
        async for change in changes:
            if change["type"] == "removed":
                break


async def test_a_failing_block_frees_its_chat(store):
    session = await new(store)
    with pytest.raises(ZeroDivisionError):
        async with store.record(session) as recording:
            await recording.prompt("Divide")
            raise ZeroDivisionError
    await store.append_turn(session, exchange("Again", "Done."))
    turns = (await store.read(session))["chats"][0]["turns"]
    assert [it["state"] for it in turns] == ["error", "complete"]


async def test_a_message_is_answered_and_the_tools_see_it(store, home):
    (home / "data").mkdir()
    agent = json.dumps(os.environ["SCRIPTED_AGENT"])
    (home / "data/config.toml").write_text(f"[agents.shop]\ncommand = {agent}\n")
    session = await new(store)
    turn = await store.wait_for(await store.send(session, "Count pears", turn_id="t"))
    assert (turn["id"], turn["state"]) == ("t", "complete")
    assert "Count pears" in turn["responseParts"][0]["content"]
    assert await store.cancel(session) in (None, "t")

    assert "search_sessions" in [it["name"] for it in await store.list_tools()]
    result = await store.call_tool("search_sessions", {"query": "pears"})
    assert session in result["text"] and not result["isError"]


async def test_the_agents_files_are_imported_only_on_request(store, home):
    folder = home / ".claude/projects/shop"
    folder.mkdir(parents=True)
    prompt = {"type": "user", "uuid": "u", "message": {"content": "Hi"}}
    (folder / "s.jsonl").write_text(json.dumps(prompt) + "\n")
    await store.list_sessions()
    async with Chatalog("all", import_history=True) as other, other.follow_list() as changes:
        if not (await other.list_sessions())["sessions"]:
            assert (await anext(changes))["data"]["session"] == "claude:/s"
    assert (await store.list_sessions())["sessions"] == []


async def test_a_follower_survives_a_timeout_and_hears_of_the_close(store):
    async with store.follow_list() as events:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(events), 0.01)
        session = await new(store)
        assert (await anext(events))["data"]["session"] == session
        await store.close()
        with pytest.raises(ProcessError, match="the client was closed"):
            async for _ in events:
                pass


async def test_odd_arguments_fail_one_call_at_most(store):
    session = await new(store)
    await store.append_turn(session, exchange("Half \ud83d", "字"))
    [turn] = (await store.read(session))["chats"][0]["turns"]
    assert turn["message"]["text"] == "Half \ufffd"
    pid = store.pid
    with pytest.raises(InvalidError, match="last"):
        await store.read(session, last=-1)
    with contextlib.suppress(ChatalogError):
        await store.call("read", z={"$serde_json::private::RawValue": "1"})
    assert (await store.list_sessions())["sessions"] and store.pid == pid
