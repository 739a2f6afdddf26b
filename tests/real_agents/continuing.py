"""A session goes on after its agent has deleted it, under another home, and in another agent."""

import json
import shutil
from pathlib import Path

from agents import AGENTS
from harness import Mismatch, Store, expect, step
from own_interface import Interface, strings

FIRST = "Twelve mugs"


def expect_heard(texts: list[str], *wanted: str) -> None:
    for text in wanted:
        if not any(text in heard for heard in texts):
            raise Mismatch(f"the model did not get {text!r}")


def send(store: Store, requests: Path, *args: str) -> list[str]:
    """Runs a turn through Chatalog. Returns what the model got."""
    requests.write_text("")
    expect(store(*args, "--wait")["turn"]["state"], "complete")
    return list(strings([json.loads(line)["body"] for line in requests.read_text().splitlines()]))


def resume_both_ways(name: str, store: Store, requests: Path, session: str, word: str) -> None:
    known = store.prompts(session)
    old = [*known, f"Echo: {FIRST}"]
    expect_heard(Interface(name, store, requests).prompt(f"{word} typed", session), *old)
    expect_heard(send(store, requests, "send", session, f"{word} sent"), *old, f"{word} typed")
    expect(store.import_sessions(), [session])
    expect(store.prompts(session), [*known, f"{word} typed", f"{word} sent"])
    expect(store("list")["sessions"][0].get("sourceMissing"), None)


def revive_and_move(name: str, store: Store, second: Store, requests: Path) -> None:
    """`second` has another home and another project folder."""
    Interface(name, store, requests).prompt(FIRST)
    [session] = store.import_sessions()

    step(name, "lose the transcript")
    for folder in AGENTS[name].history:
        shutil.rmtree(Path(store.env["HOME"]) / folder)
    refused = store.run("send", session, "Too late")
    remedy = "handoff" if name == "opencode" else "revive"
    expect((refused.returncode, f"chatalog {remedy}" in refused.stderr), (1, True))
    store.import_sessions()
    expect(store("list")["sessions"][0]["sourceMissing"], True)
    if name == "opencode":
        return

    step(name, "revive and resume")
    expect(bool(store("revive", session)["files"]), True)
    resume_both_ways(name, store, requests, session, "Revived")

    step(name, "merge, and resume under a second home")
    store.project.rename(store.project.with_name("gone"))
    expect(second("merge", str(store.data))["added"], 1)
    second("revive", session, "--workspace", str(second.project))
    resume_both_ways(name, second, requests, session, "Moved")
    store.project.mkdir()
    expect(store("merge", str(second.data))["updated"], 1)
    expect(store.chat(session)["turns"], second.chat(session)["turns"])


def hand_off(name: str, other: str, store: Store, requests: Path) -> None:
    step(name, f"take over from {other}")
    source = store("create", "--provider", other, "--prompt", FIRST, "--wait")["session"]
    heard = send(store, requests, "handoff", source, "--to", name, "--prompt", "Go on")
    expect_heard(heard, "# Brief", f"Echo: {FIRST}", "Go on")
    [successor] = set(store.import_sessions()) - {source}
    expect(store.prompts(successor), ["Go on"])
    expect(store("show", source)["session"]["handoffTo"], [successor])
