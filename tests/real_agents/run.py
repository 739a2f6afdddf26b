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
from collections.abc import Callable
from functools import partial
from pathlib import Path

from agents import AGENTS, URL
from continuing import expect_heard, hand_off, revive_and_move
from harness import Mismatch, Store, eventually, expect, reply, step
from own_interface import use_own_interface

HERE = Path(__file__).resolve().parent
PARTS = ["turns", "tools", "continuing"]


def exercise(name: str, ours: Store, theirs: Store, requests: Path) -> None:
    step(name, "create")
    created = ours("create", "--provider", name, "--prompt", "Hello", "--wait")
    session = created["session"]
    expect(reply(created["turn"]), "Echo: Hello")
    expect(ours("list")["sessions"][0]["git"]["branch"], "basket")

    step(name, "queue and cancel")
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

    step(name, "deny and approve")
    for file, approve in [("denied.txt", "none"), ("notes.txt", "all")]:
        prompt = f"WRITE: {ours.project / file} twelve mugs"
        ours.run("send", session, prompt, "--wait", "--approve", approve)
        expect((ours.project / file).exists(), approve == "all")
    parts = ours.chat(session)["turns"][3]["responseParts"]
    expect([part["toolCall"].get("reason") for part in parts if "toolCall" in part], ["denied"])
    expect(ours("list")["sessions"][0]["changes"], {"files": 1, "additions": 1, "deletions": 0})

    step(name, "import again")
    prompts = ours.prompts(session)
    expect((ours.import_sessions(), ours.prompts(session)), ([session], prompts))

    step(name, "continue an imported session")
    [imported] = theirs.import_sessions()
    known = theirs.prompts(imported)
    expect(reply(theirs("send", imported, "Elsewhere", "--wait")["turn"]), "Echo: Elsewhere")
    expect(
        (theirs.import_sessions(), theirs.prompts(imported)), ([imported], [*known, "Elsewhere"])
    )
    prompts.append("Elsewhere")
    if name == "copilot":
        step(name, "record its own interface")
        resume = f"--resume={imported.split(':/')[1]}"
        output = ours.execute(["copilot", resume, "--output-format", "json", "-p", "Typed"]).stdout
        expect(theirs("record", "--from", name, stdin=output)["session"], imported)
        expect(theirs.import_sessions(), [imported])
        expect(theirs.prompts(imported), [*known, "Elsewhere", "Typed"])
        prompts.append("Typed")
    expect((ours.import_sessions(), ours.prompts(session)), ([session], prompts))

    step(name, "fork")
    fork = ours("chat", "fork", session)["openLink"]
    if AGENTS[name].can_fork:
        expect(reply(ours("send", fork, "Forked", "--wait")["turn"]), "Echo: Forked")
        expect((ours.import_sessions(), ours.prompts(fork)), ([session], [*prompts, "Forked"]))
    else:
        # The reply is no echo, because the model obeys a keyword that the brief quotes.
        requests.write_text("")
        ours.run("send", fork, "Forked", "--wait")
        expect_heard([requests.read_text()], "# Brief", "Echo: Elsewhere", "Forked")
    expect((ours("doctor")["findings"], ours.processes()), ([], []))


def relay(name: str, store: Store) -> None:
    """A message from another agent is text, even if it starts like one of the agent's commands."""
    step(name, "get messages that start with a slash")
    sender = store("create", "--provider", "local")["openLink"]
    session = store("create", "--provider", name, "--prompt", "Hello", "--wait")["session"]
    texts = ["/logout returns 500, can you fix that route?", "/compact is the name of the route"]
    for text in texts:
        arguments = json.dumps({"session": session, "message": text})
        store("tool", "send_message", arguments, "--yes", "--as", sender)
    eventually("every process exits", lambda: not store.processes())
    replies = [reply(turn) for turn in store.chat(session)["turns"][1:]]
    expect(replies, [f"Echo: [Message from the agent of {sender}]\n\n{text}" for text in texts])
    store.import_sessions()
    expect(store.prompts(session), ["Hello", *texts])


def cross(caller: str, other: str, store: Store) -> None:
    """One vendor's agent finds, reads and messages another's session."""
    step(caller, f"read and message a session of {other}")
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
    use("get_session_context", {"session": target}, "Echo: [Message from")
    turn = store.chat(target)["turns"][1]
    expect(turn["message"]["origin"], {"kind": "agent"})
    sender = store.chat(own)["openLink"]
    expect(reply(turn), f"Echo: [Message from the agent of {sender}]\n\nAnd plates?")
    eventually("every process exits", lambda: not store.processes())
    expect(sorted(store.import_sessions()), sorted([own, target]))


def prepare(program: str, path: str, scratch: Path, names: list[str], folder: str) -> list[Store]:
    """Two data directories over one home."""
    home, project = scratch / folder / "home", scratch / folder / "shop"
    files = {home / ".keep": "", project / "cart.js": ""}
    env, config = {"HOME": str(home), "PATH": path, "LANG": "C.UTF-8"}, ""
    for name in names:
        agent = AGENTS[name]
        files |= {home / file: text for file, text in agent.files.items()}
        env |= agent.env
        config += f"[agents.{name}]\n" + (f'mode = "{agent.mode}"\n' if agent.mode else "")
        # An agent that a tool starts has only the variables that its caller passed on.
        config += "".join(f'env.{key} = "{value}"\n' for key, value in agent.env.items())
    stores = [Store(program, scratch / folder / data, project, env) for data in ["ours", "theirs"]]
    files |= {store.data / "config.toml": config for store in stores}
    for file, text in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    stores[0].execute(["git", "init", "--initial-branch=basket"]).check_returncode()
    return stores


def try_agent(
    name: str,
    other: str,
    parts: list[str],
    stores: Callable[[list[str], str], list[Store]],
    requests: Path,
) -> None:
    if "turns" in parts:
        ours, theirs = stores([name], "turns")
        exercise(name, ours, theirs, requests)
    if "tools" in parts:
        relay(name, stores([name], "relay")[0])
        if name != other and AGENTS[name].takes_servers:
            cross(name, other, stores([name, other], "tools")[0])
        use_own_interface(name, stores([name], "own")[0], requests)
    if "continuing" in parts:
        revive_and_move(name, stores([name], "first")[0], stores([name], "second")[0], requests)
        if name != other:
            hand_off(name, other, stores([name, other], "handoff")[0], requests)


def run_isolated(names: list[str], program: str, packages: Path, parts: list[str]) -> int:
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    links = json.loads(subprocess.check_output(["ip", "-json", "link", "show", "up"]))
    expect([link["ifname"] for link in links if link], ["lo"])
    path, failures = f"{packages / 'node_modules/.bin'}:{os.environ['PATH']}", 0
    logs = Path(tempfile.mkdtemp(prefix="chatalog-model-"))
    requests = logs / "requests.jsonl"
    command = [sys.executable, str(HERE / "mock_model.py"), "--log", str(requests)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as model:
        try:
            expect(model.stdout and model.stdout.readline().strip(), URL)
            for name in names:
                scratch = Path(tempfile.mkdtemp(prefix=f"chatalog-{name}-")).resolve()
                try:
                    other = names[names.index(name) - 1]
                    try_agent(
                        name, other, parts, partial(prepare, program, path, scratch), requests
                    )
                except Mismatch as mismatch:
                    print(f"{name}: FAILED, see {scratch}\n{mismatch}", flush=True)
                    failures += 1
                else:
                    print(f"{name}: passed with {AGENTS[name].package}", flush=True)
                    shutil.rmtree(scratch)
        finally:
            model.terminate()
    if not failures:
        shutil.rmtree(logs)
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
    parser.add_argument("--only", action="append", choices=PARTS, help="try only this part")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.agents) - set(AGENTS):
        parser.error(f"unknown agents: {', '.join(unknown)}")
    if args.isolated:
        return run_isolated(
            args.agents, str(args.chatalog.resolve()), args.packages.resolve(), args.only or PARTS
        )

    if int(subprocess.check_output(["node", "--version"], text=True)[1:].split(".")[0]) < 22:
        parser.error("the agents need Node 22 or later")
    install = ["npm", "install", "--no-audit", "--no-fund", "--prefix", str(args.packages)]
    for name in args.agents:
        install += filter(None, [AGENTS[name].package, AGENTS[name].cli_package])
    subprocess.run(install, check=True)
    unshare = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    command = [*unshare, sys.executable, __file__, "--isolated", *sys.argv[1:]]
    return subprocess.run(command, env={"PATH": os.environ["PATH"]}, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
