import asyncio
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from chatalog import Chatalog, ProcessError, exchange, find_binary

PARENT = """
import asyncio, os, sys
from chatalog import Chatalog
store = Chatalog("data")
asyncio.run(store.list_sessions())
pid = store.pid
if os.fork():
    print(pid, flush=True)
sys.stdin.read()
"""


def wait_until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(pid):
    try:
        return "zombie" in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.anyio
async def test_a_kill_is_an_error_and_loses_no_acknowledged_write(store):
    session = (await store.create_session("shop"))["session"]
    turns = [exchange("Hi", "Done.", id=str(it)) for it in range(500)]
    calls = [asyncio.ensure_future(store.append_turn(session, it)) for it in turns]
    await calls[10]
    os.kill(store.pid, signal.SIGKILL)
    results = await asyncio.gather(*calls, return_exceptions=True)

    assert isinstance(results[-1], ProcessError) and "killed by signal 9" in str(results[-1])
    acknowledged = [turn["id"] for turn, result in zip(turns, results, strict=True) if not result]
    stored = [it["id"] for it in (await store.read(session))["chats"][0]["turns"]]
    assert stored[: len(acknowledged)] == acknowledged


@pytest.mark.anyio
async def test_a_kill_ends_a_recording_and_keeps_what_was_fed(store):
    session = (await store.create_session("shop"))["session"]
    with pytest.raises(ProcessError):
        async with store.record(session) as recording:
            await recording.prompt("Count")
            await recording.text("one")
            os.kill(store.pid, signal.SIGKILL)
    [turn] = (await store.read(session))["chats"][0]["turns"]
    assert (turn["state"], turn["responseParts"][0]["content"]) == ("error", "one")


def test_a_death_between_calls_is_reported_once_and_any_loop_can_call():
    store = Chatalog("data")
    asyncio.run(store.create_session("shop"))
    os.kill(store.pid, signal.SIGKILL)
    wait_until(lambda: store.pid is None)
    with pytest.raises(ProcessError):
        asyncio.run(store.list_sessions())
    assert len(asyncio.run(store.list_sessions())["sessions"]) == 1


def test_the_process_ends_with_a_killed_parent_even_if_a_fork_lives_on():
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", PARENT], stdin=pipe, stdout=pipe) as parent:
        pid = int(parent.stdout.readline())
        assert not has_ended(pid)
        parent.kill()
        wait_until(lambda: has_ended(pid))


def test_a_shared_process_ends_with_its_last_user():
    store = Chatalog.shared("data")
    asyncio.run(store.list_sessions())
    pid = Chatalog.shared("./data").pid
    assert pid == store.pid
    del store
    wait_until(lambda: has_ended(pid))


def test_a_failed_start_says_why(home, monkeypatch):
    (home / "file").touch()
    with pytest.raises(ProcessError, match="(?s)exited with status 1: .*file"):
        asyncio.run(Chatalog("file").list_sessions())
    monkeypatch.setenv("CHATALOG_BINARY", "nowhere")
    with pytest.raises(ProcessError, match="nowhere cannot be started"):
        asyncio.run(Chatalog("data").list_sessions())


def test_the_wheels_program_is_found_without_the_path(monkeypatch):
    monkeypatch.delenv("CHATALOG_BINARY", raising=False)
    assert Path(find_binary()) == Path(sys.prefix, "bin/chatalog").resolve()
