"""These tests run against the installed wheel. `.ci/sdk` installs it, and names SCRIPTED_AGENT."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from chatalog import Chatalog, find_binary

REPOSITORY = Path(__file__).parents[3]


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has a new home as its folder, and no variable of the machine."""
    kept = {name: os.environ.get(name) for name in ["SCRIPTED_AGENT", "CHATALOG_BINARY"]}
    for name in list(os.environ):
        monkeypatch.delenv(name)
    kept |= {"HOME": str(tmp_path), "PATH": os.defpath, "OPENAI_AGENTS_DISABLE_TRACING": "1"}
    for name, value in kept.items():
        if value:
            monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
async def store():
    async with Chatalog("data") as store:
        yield store


@pytest.fixture
def command():
    def run(*arguments):
        line = [find_binary(), "--data-dir", "data", "--json", *arguments]
        return json.loads(subprocess.check_output(line))

    return run


@pytest.fixture
def python():
    def run(code, *arguments):
        return subprocess.check_output(
            [sys.executable, "-c", code, *arguments], text=True, timeout=180
        )

    return run


@pytest.fixture
def model(home, monkeypatch):
    """Points both SDKs at a mock on loopback. The result reads the requests that it got."""
    log = home / "requests.jsonl"
    line = [sys.executable, REPOSITORY / "tests/real_agents/mock_model.py", "--port", "0"]
    with subprocess.Popen([*line, "--log", log], stdout=subprocess.PIPE, text=True) as mock:
        try:
            url = mock.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
            monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
            monkeypatch.setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
            monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/v1")
            monkeypatch.setenv("OPENAI_API_KEY", "dummy")
            yield lambda: log.read_text().splitlines()
        finally:
            mock.kill()
