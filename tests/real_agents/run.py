#!/usr/bin/env python3
"""Runs Chatalog against real coding agents, which talk to a scripted model.

    python3 tests/real_agents/run.py target/debug/chatalog [copilot claude codex gemini opencode]

It installs the agents from npm, and needs Linux, Node 22 or later, Git, `unshare` and `ip`. The
agents then run with an empty environment, a scratch home, made-up keys and only a loopback network.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
URL = "http://127.0.0.1:8901"

CODEX_CONFIG = f"""
model = "gpt-5.5"
model_provider = "mock"
check_for_update_on_startup = false
analytics = {{ enabled = false }}
features = {{ plugins = false }}
[model_providers.mock]
name = "Mock"
base_url = "{URL}/v1"
env_key = "MOCK_API_KEY"
wire_api = "responses"
"""
GEMINI_CONFIG = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False},
}
OPENCODE_CONFIG = {
    "model": "mock/mock-model",
    "permission": {"bash": "ask", "edit": "ask"},
    "provider": {
        "mock": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{URL}/v1", "apiKey": "dummy"},
            "models": {"mock-model": {}},
        }
    },
}


@dataclass
class Agent:
    package: str
    env: dict[str, str]
    files: dict[str, str] = field(default_factory=dict)
    mode: str | None = None  # One in which it asks before it edits.
    can_fork: bool = True
    takes_servers: bool = True


AGENTS = {
    "copilot": Agent(
        "@github/copilot@1.0.102",
        {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{URL}/v1",
            "COPILOT_PROVIDER_API_KEY": "dummy",
            "COPILOT_MODEL": "mock-model",
            "COPILOT_AUTO_UPDATE": "false",
        },
        can_fork=False,
        takes_servers=False,
    ),
    "claude": Agent(
        "@agentclientprotocol/claude-agent-acp@0.101.0",
        {
            "ANTHROPIC_BASE_URL": URL,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "ENABLE_TOOL_SEARCH": "false",  # The scripted model does not search for tools.
        },
        mode="default",
    ),
    "codex": Agent(
        "@agentclientprotocol/codex-acp@2.13.0",
        {"MOCK_API_KEY": "dummy"},
        {".codex/config.toml": CODEX_CONFIG},
        mode="read-only",
    ),
    "gemini": Agent(
        "@google/gemini-cli@0.72.0",
        {
            "GOOGLE_GEMINI_BASE_URL": URL,
            "GEMINI_API_KEY": "dummy",
            "GEMINI_MODEL": "gemini-2.5-pro",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        },
        {".gemini/settings.json": json.dumps(GEMINI_CONFIG)},
        can_fork=False,
    ),
    "opencode": Agent(
        "opencode-ai@1.19.5",
        {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_AUTOUPDATE": "1"},
        {".config/opencode/opencode.json": json.dumps(OPENCODE_CONFIG)},
    ),
}


class Mismatch(Exception):
    pass


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise Mismatch(f"found {found!r}\nwanted {wanted!r}")


def eventually(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not holds():
        if time.monotonic() > deadline:
            raise Mismatch(f"it never happened: {what}")
        time.sleep(0.2)


def reply(turn: dict[str, Any]) -> str:
    parts = turn.get("responseParts", [])
    return "".join(part["content"] for part in parts if part["kind"] == "markdown")


@dataclass
class Store:
    """A data directory, and the scratch home and project that its agents work in."""

    program: str
    data: Path
    project: Path
    env: dict[str, str]

    def run(self, *args: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        command = [self.program, "--json", "--data-dir", str(self.data), *args]
        return self.execute(command, stdin)

    def execute(self, command: list[str], stdin: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=self.project,
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )

    def __call__(self, *args: str, stdin: str = "") -> Any:
        done = self.run(*args, stdin=stdin)
        if done.returncode != 0:
            raise Mismatch(f"chatalog {' '.join(args)}: {done.stderr}")
        return json.loads(done.stdout)

    def chat(self, link: str) -> Any:
        return self("show", link)["chats"][0]

    def prompts(self, link: str) -> list[str]:
        return [turn["message"]["text"] for turn in self.chat(link)["turns"]]

    def import_sessions(self) -> list[str]:
        expect(self("import")["problems"], [])
        return [row["session"] for row in self("list")["sessions"]]

    def processes(self) -> list[str]:
        """The commands of the processes that work in the project."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if (process / "cwd").readlink() == self.project:
                    found.append((process / "cmdline").read_text())
            except OSError:
                continue  # It has just exited, or is somebody else's.
        return found


def exercise(name: str, ours: Store, theirs: Store) -> None:
    def step(text: str) -> None:
        print(f"{name}: {text}", flush=True)

    step("create")
    created = ours("create", "--provider", name, "--prompt", "Hello", "--wait")
    session = created["session"]
    expect(reply(created["turn"]), "Echo: Hello")
    expect(ours("list")["sessions"][0]["git"]["branch"], "basket")

    step("queue and cancel")
    ours("send", session, "SLOW")
    eventually(
        "a reply streams", lambda: "tick1" in reply(ours.chat(session).get("activeTurn", {}))
    )
    expect(ours("send", session, "Queued")["queued"], True)
    ours("cancel", session)
    eventually("every process exits", lambda: not ours.processes())
    turns = ours.chat(session)["turns"]
    expect([turn["state"] for turn in turns], ["complete", "cancelled", "complete"])
    expect(reply(turns[2]), "Echo: Queued")

    step("deny and approve")
    for file, approve in [("denied.txt", "none"), ("notes.txt", "all")]:
        prompt = f"WRITE: {ours.project / file} twelve mugs"
        ours.run("send", session, prompt, "--wait", "--approve", approve)
        expect((ours.project / file).exists(), approve == "all")
    parts = ours.chat(session)["turns"][3]["responseParts"]
    expect([part["toolCall"].get("reason") for part in parts if "toolCall" in part], ["denied"])
    expect(ours("list")["sessions"][0]["changes"], {"files": 1, "additions": 1, "deletions": 0})

    step("import again")
    prompts = ours.prompts(session)
    expect((ours.import_sessions(), ours.prompts(session)), ([session], prompts))

    step("continue an imported session")
    [imported] = theirs.import_sessions()
    known = theirs.prompts(imported)
    expect(reply(theirs("send", imported, "Elsewhere", "--wait")["turn"]), "Echo: Elsewhere")
    expect(
        (theirs.import_sessions(), theirs.prompts(imported)), ([imported], [*known, "Elsewhere"])
    )
    prompts.append("Elsewhere")
    if name == "copilot":
        step("record its own interface")
        resume = f"--resume={imported.split(':/')[1]}"
        output = ours.execute(["copilot", resume, "--output-format", "json", "-p", "Typed"]).stdout
        expect(theirs("record", "--from", name, stdin=output)["session"], imported)
        expect(theirs.import_sessions(), [imported])
        expect(theirs.prompts(imported), [*known, "Elsewhere", "Typed"])
        prompts.append("Typed")
    expect((ours.import_sessions(), ours.prompts(session)), ([session], prompts))

    step("fork")
    fork = ours("chat", "fork", session)["openLink"]
    if AGENTS[name].can_fork:
        expect(reply(ours("send", fork, "Forked", "--wait")["turn"]), "Echo: Forked")
        expect((ours.import_sessions(), ours.prompts(fork)), ([session], [*prompts, "Forked"]))
    else:
        expect("cannot fork" in ours.run("send", fork, "Forked").stderr, True)
    expect((ours("doctor")["findings"], ours.processes()), ([], []))


def cross(caller: str, other: str, store: Store) -> None:
    """One vendor's agent finds, reads and messages another's session."""
    print(f"{caller}: read and message a session of {other}", flush=True)
    with (store.data / "config.toml").open("a") as config:
        config.write("[tools]\nallow_write = true\n")
    target = store("create", "--provider", other, "--prompt", "Twelve mugs", "--wait")["session"]
    own = store("create", "--provider", caller)["session"]

    def use(tool: str, arguments: dict[str, str], wanted: str) -> None:
        prompt = f"TOOL: {tool} {json.dumps(arguments)}"
        turn = store("send", own, prompt, "--wait", "--approve", "all")["turn"]
        parts = turn["responseParts"]
        results = json.dumps(
            [part["toolCall"].get("content") for part in parts if "toolCall" in part]
        )
        if wanted not in results:
            raise Mismatch(f"{tool} did not give {wanted!r}: {parts}")

    use("get_current_session", {}, own)
    use("search_sessions", {"query": "twelve", "provider": other}, target)
    use("get_session_context", {"session": target}, "Echo: Twelve mugs")
    use("send_message", {"session": target, "message": "And plates?"}, "Sent the message")
    eventually("the message is answered", lambda: len(store.prompts(target)) == 2)
    use("get_session_context", {"session": target}, "Echo: And plates?")
    expect(store.chat(target)["turns"][1]["message"]["origin"], {"kind": "agent"})
    eventually("every process exits", lambda: not store.processes())
    expect(sorted(store.import_sessions()), sorted([own, target]))


def prepare(names: list[str], scratch: Path, program: str, path: str) -> list[Store]:
    """Two data directories over one home."""
    home, project = scratch / "home", scratch / "shop"
    files = {home / ".keep": "", project / "cart.js": ""}
    env, config = {"HOME": str(home), "PATH": path, "LANG": "C.UTF-8"}, ""
    for name in names:
        agent = AGENTS[name]
        files |= {home / file: text for file, text in agent.files.items()}
        env |= agent.env
        config += f"[agents.{name}]\n" + (f'mode = "{agent.mode}"\n' if agent.mode else "")
        # An agent that a tool starts has only the variables that its caller passed on.
        config += "".join(f'env.{key} = "{value}"\n' for key, value in agent.env.items())
    stores = [Store(program, scratch / data, project, env) for data in ["ours", "theirs"]]
    files |= {store.data / "config.toml": config for store in stores}
    for file, text in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    stores[0].execute(["git", "init", "--initial-branch=basket"]).check_returncode()
    return stores


def run_isolated(names: list[str], program: str, packages: Path, tools_only: bool) -> int:
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    links = json.loads(subprocess.check_output(["ip", "-json", "link", "show", "up"]))
    expect([link["ifname"] for link in links if link], ["lo"])
    path, failures = f"{packages / 'node_modules/.bin'}:{os.environ['PATH']}", 0
    command = [sys.executable, str(HERE / "mock_model.py")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as model:
        try:
            expect(model.stdout and model.stdout.readline().strip(), URL)
            for name in names:
                if tools_only and not AGENTS[name].takes_servers:
                    print(f"{name}: skipped, because it takes no server over ACP", flush=True)
                    continue
                scratch = Path(tempfile.mkdtemp(prefix=f"chatalog-{name}-")).resolve()
                try:
                    if not tools_only:
                        exercise(name, *prepare([name], scratch, program, path))
                    other = names[names.index(name) - 1]
                    if name != other and AGENTS[name].takes_servers:
                        store = prepare([name, other], scratch / "tools", program, path)[0]
                        cross(name, other, store)
                except Mismatch as mismatch:
                    print(f"{name}: FAILED, see {scratch}\n{mismatch}", flush=True)
                    failures += 1
                else:
                    print(f"{name}: passed with {AGENTS[name].package}", flush=True)
                    shutil.rmtree(scratch)
        finally:
            model.terminate()
    return 1 if failures else 0


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("chatalog", type=Path, help="the program to test")
    parser.add_argument("agents", nargs="*", default=list(AGENTS), help="default: all five")
    parser.add_argument(
        "--packages", type=Path, default=HERE.parents[1] / "target/agents", help="where to install"
    )
    parser.add_argument("--tools", action="store_true", help="try only the session tools")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.agents) - set(AGENTS):
        parser.error(f"unknown agents: {', '.join(unknown)}")
    if args.tools and len(set(args.agents)) < 2:
        parser.error("--tools needs two agents or more")
    if args.isolated:
        return run_isolated(
            args.agents, str(args.chatalog.resolve()), args.packages.resolve(), args.tools
        )

    if int(subprocess.check_output(["node", "--version"], text=True)[1:].split(".")[0]) < 22:
        parser.error("the agents need Node 22 or later")
    install = ["npm", "install", "--no-audit", "--no-fund", "--prefix", str(args.packages)]
    subprocess.run([*install, *(AGENTS[name].package for name in args.agents)], check=True)
    unshare = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    command = [*unshare, sys.executable, __file__, "--isolated", *sys.argv[1:]]
    return subprocess.run(command, env={"PATH": os.environ["PATH"]}, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
