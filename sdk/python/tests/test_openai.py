from types import SimpleNamespace

import pytest
from agents import (
    Agent,
    OpenAIResponsesCompactionSession,
    Runner,
    SessionSettings,
    SQLiteSession,
    function_tool,
)
from agents.testing import ScriptedModel, assistant_message, function_call
from chatalog.openai import ChatalogSession

pytestmark = pytest.mark.anyio

RUN = """
import asyncio, sys
from agents import Agent, Runner
from chatalog.openai import ChatalogSession
session = ChatalogSession("grocer", data_dir="data")
result = Runner.run_sync(Agent(name="Grocer"), sys.argv[1], session=session)
asyncio.run(session.add_usage(result.context_wrapper.usage, "mock"))
print(result.context_wrapper.usage.output_tokens)
"""


def user(text):
    return {"role": "user", "content": text}


async def turns(store):
    return (await store.read("openai-agents:/s"))["chats"][0]["turns"]


async def test_it_behaves_like_the_sdks_own_session(store):
    async def trace(session):
        seen = [await session.get_items(), await session.pop_item(), await session.clear_session()]
        await session.add_items([])
        await session.add_items([user("A"), {"type": "later", "n": 2**80}, user("B")])
        seen += [await session.get_items(it) for it in [None, 0, 2, 9]]
        seen += [await session.pop_item(), await session.get_items()]
        await session.clear_session()
        await session.add_items([user("C")])
        return [*seen, await session.pop_item(), await session.pop_item()]

    assert await trace(ChatalogSession("s", client=store)) == await trace(SQLiteSession("s"))


async def test_the_settings_give_the_default_limit(store):
    session = ChatalogSession("s", client=store, session_settings=SessionSettings(limit=1))
    await session.add_items([user("A"), user("B")])
    assert (await session.get_items(), await session.get_items(-1)) == ([user("B")], [])


async def test_a_run_with_a_tool_is_one_turn(store):
    @function_tool
    def weigh(fruit: str) -> str:
        return "3 kg"

    steps = [[function_call("weigh", {"fruit": "quince"}, call_id="c")], [assistant_message("3.")]]
    agent = Agent(name="Grocer", model=ScriptedModel(steps), tools=[weigh])
    await Runner.run(agent, "Weigh it", session=ChatalogSession("s", client=store))
    [turn] = await turns(store)
    call, answer = turn["responseParts"]
    assert call["toolCall"]["content"] == [{"type": "text", "text": "3 kg"}]
    assert (turn["state"], answer["content"]) == ("complete", "3.")


async def test_the_sdks_compaction_erases_no_turn(store):
    compacted = [user("A"), user("B"), {"type": "compaction", "id": "k", "encrypted_content": "…"}]

    async def compact(**_):
        return SimpleNamespace(output=compacted, usage=None)

    stored = ChatalogSession("s", client=store)
    client = SimpleNamespace(responses=SimpleNamespace(compact=compact))
    session = OpenAIResponsesCompactionSession("s", stored, client=client, compaction_mode="input")
    agent = Agent(name="Grocer", model=ScriptedModel([[assistant_message(it)] for it in "abc"]))
    for prompt in "AB":
        await Runner.run(agent, prompt, session=session)
    await session.run_compaction({"force": True})
    assert await stored.get_items() == compacted
    await Runner.run(agent, "C", session=session)

    said = [it["message"]["text"] + it["responseParts"][0]["content"] for it in await turns(store)]
    assert said == ["Aa", "Bb", "Cc"]


def test_a_real_run_resumes_from_the_store_alone(model, command, python):
    tokens = sum(int(python(RUN, it)) for it in ["Weigh the quinces", "Now the medlars"])
    assert "Echo: Weigh the quinces" in model()[-1]
    [hit] = command("search", "quinces", "medlars")["sessions"]
    assert (hit["session"], hit["turnCount"]) == ("openai-agents:/grocer", 2)
    assert command("usage")["total"]["outputTokens"] == tokens > 0
    assert command("doctor")["findings"] == []


async def test_input_tokens_include_the_cached_ones(store):
    session = ChatalogSession("s", client=store)
    await session.add_items([user("A"), {"role": "assistant", "content": "a"}])
    details = SimpleNamespace(cached_tokens=7)
    await session.add_usage(
        SimpleNamespace(input_tokens=10, output_tokens=1, input_tokens_details=details)
    )
    total = (await store.usage())["total"]
    assert (total["inputTokens"], total["cacheReadTokens"]) == (10, 7)
