"""An agent that a person starts uses the session tools, set up as the manual says."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents import AGENTS
from harness import Mismatch, Store, eventually, expect, step

OLD_FOLDER = "/srv/old"
OLD_SESSIONS = [f"claude:/old-{number}" for number in range(100, 200)]
LONG_REPLY = 'Twelve "mugs" à 3 €.\n' * 1500 + "End."


def write_old_sessions(folder: Path) -> None:
    """More sessions of Claude Code than fit into one result. The first has a long reply."""
    (folder / "projects/old").mkdir(parents=True)
    for session in OLD_SESSIONS:
        answer = LONG_REPLY if session == OLD_SESSIONS[0] else "Done."
        common = {"cwd": OLD_FOLDER, "timestamp": "2026-01-01T10:00:00Z"}
        records = [
            {"type": kind, "uuid": f"{kind}-{session}", "message": {"content": text}, **common}
            for kind, text in [("user", "Count the mugs. " * 5), ("assistant", answer)]
        ]
        file = folder / f"projects/old/{session.split(':/')[1]}.jsonl"
        file.write_text("".join(json.dumps(record) + "\n" for record in records))


def strings(value: object) -> Iterator[str]:
    """Every text in a request."""
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from strings(member)
    elif isinstance(value, str):
        yield value


@dataclass
class Interface:
    name: str
    store: Store
    requests: Path

    def call(self, tool: str, arguments: dict[str, Any], session: str | None = None) -> list[str]:
        """Has the agent call a tool, in a new session or a given one. Returns what the model got."""
        prompt = f"TOOL: {tool} {json.dumps(arguments)}"
        return self.prompt(prompt, session, AGENTS[self.name].allow_tools)

    def prompt(self, prompt: str, session: str | None = None, options: str = "") -> list[str]:
        agent = AGENTS[self.name]
        resume = agent.resume.format(id=session.split(":/")[1]) if session else ""
        command = agent.headless.format(resume=f"{options} {resume}").split()
        self.requests.write_text("")
        if agent.prompt_on_stdin:
            done = self.store.execute(command, prompt)
        else:
            done = self.store.execute([*command, prompt])
        if done.returncode != 0:
            raise Mismatch(f"{self.name} failed: {done.stdout}{done.stderr}")
        requests = [json.loads(line) for line in self.requests.read_text().splitlines()]
        return list(strings([request["body"] for request in requests]))

    def read(self, tool: str, arguments: dict[str, Any]) -> Any:
        """The JSON of a result, which must have reached the model whole."""
        texts = [text for text in self.call(tool, arguments) if "agent-host-session://" in text]
        if not texts:
            raise Mismatch(f"the model got no result of {tool}, see {self.requests}")
        start = texts[-1].index('{"session')
        try:
            result, end = json.JSONDecoder().raw_decode(texts[-1], start)
        except json.JSONDecodeError as error:
            raise Mismatch(f"the result of {tool} was cut: {error}") from error
        expect(len(texts[-1][start:end].encode()) < 18_000, True)
        return result


def use_own_interface(name: str, store: Store, requests: Path) -> None:
    def old_sessions() -> list[str]:
        rows = store("list", "--all", "--workspace", OLD_FOLDER)["sessions"]
        return sorted(row["session"] for row in rows)

    step(name, "set up the server, with a moved data directory and home")
    moved = store.project.parent / "moved claude"
    write_old_sessions(moved)
    store.env["CLAUDE_CONFIG_DIR"] = str(moved)
    setup = store("mcp", "--setup", name, "--allow-write")
    expect(store.execute([setup["program"], *setup["args"]]).returncode, 0)
    agent = Interface(name, store, requests)

    def server_has_imported() -> bool:
        agent.read("get_current_session", {})
        return old_sessions() == OLD_SESSIONS

    eventually("the server imports into our data directory", server_has_imported)

    step(name, "find its own session, and fail to delete or message it")
    before = set(store.import_sessions())
    own = agent.read("get_current_session", {})["session"]
    expect(set(store.import_sessions()) - before, {own})
    for tool, refusal in [
        ("delete_session", "cannot delete itself"),
        ("send_message", "cannot message itself"),
    ]:
        arguments = {"session": own} | ({"message": "Hi"} if tool == "send_message" else {})
        if not any(refusal in text for text in agent.call(tool, arguments, own)):
            raise Mismatch(f"{tool} was not refused, see {requests}")
    expect(own in store.import_sessions(), True)

    step(name, "page through a list")
    listing: dict[str, Any] = {"workspace": OLD_FOLDER, "limit": 200}
    pages = [agent.read("list_sessions", listing)]
    while cursor := pages[-1].get("nextCursor"):
        pages.append(agent.read("list_sessions", listing | {"cursor": cursor}))
    expect(sorted(row["session"] for page in pages for row in page["sessions"]), OLD_SESSIONS)

    step(name, "read a long reply in pieces")
    reading: dict[str, Any] = {"session": OLD_SESSIONS[0], "detail": "digest", "turn": 1}
    pieces = agent.read("get_session_context", reading)["transcript"]
    while offset := pieces[-1].get("nextOffset"):
        pieces += agent.read("get_session_context", reading | {"offset": offset})["transcript"]
    expect("".join(piece["assistant"].removesuffix("…") for piece in pieces) == LONG_REPLY, True)

    step(name, "delete another session")
    agent.call("delete_session", {"session": OLD_SESSIONS[0]})
    expect(old_sessions(), OLD_SESSIONS[1:])
