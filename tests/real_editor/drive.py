#!/usr/bin/env python3
"""Has the real VS Code drive `chatalog serve` in headless Chromium, and takes screenshots.

    cargo build -p chatalog-tests
    python3 tests/real_editor/drive.py target/debug

It installs VS Code from npm, as code-server, and needs Linux, Node 24 with its headers, a C++
compiler, `chromium`, `unshare`, `ip` and the Python package `playwright`. Everything then runs with
an empty environment, a scratch home and only a loopback network.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast
from urllib.parse import parse_qs, urlparse

from playwright.sync_api import Locator, Page, expect, sync_playwright

TESTS = Path(__file__).resolve().parents[1]
VERSION = "4.139.1"
NATIVE_MODULES = ["@vscode/sqlite3", "@vscode/spdlog", "@vscode/native-watchdog", "node-pty"]
EDITOR_PORT = 18000


@dataclass
class Scene:
    """The editor's page, and the store behind it."""

    page: Page
    command: list[str]
    env: dict[str, str]
    screenshots: Path

    def chatalog(self, *args: str) -> Any:
        return json.loads(subprocess.check_output([*self.command, *args], env=self.env))

    def entry(self, title: str) -> Locator:
        return self.page.locator(".agent-sessions-viewer .monaco-list-row", has_text=title).first

    def chat(self) -> Locator:
        return self.page.locator(".interactive-session").first

    def send(self, text: str) -> None:
        self.page.locator(".interactive-input-editor").last.click()
        self.page.keyboard.insert_text(text)
        self.page.keyboard.press("Enter")

    def eventually(self, what: str, holds: Callable[[], object]) -> None:
        deadline = time.monotonic() + 30
        while not holds():
            if time.monotonic() > deadline:
                raise AssertionError(f"it never happened: {what}")
            self.page.wait_for_timeout(200)

    def passed(self, step: str) -> None:
        self.page.wait_for_timeout(1000)
        self.page.screenshot(path=self.screenshots / f"{step}.png")
        print(f"passed: {step}", flush=True)


def exercise(scene: Scene, session: str) -> None:
    page = scene.page
    page.goto(f"http://127.0.0.1:{EDITOR_PORT}/?tkn=local&ew=true")
    expect(page.locator(".interactive-input-editor").first).to_be_visible()
    page.keyboard.press("F1")
    page.keyboard.insert_text("Show Agent Sessions Sidebar")
    page.locator(".quick-input-list .monaco-list-row", has_text="Sessions Sidebar").first.click()
    expect(scene.entry("Hello")).to_be_visible()
    scene.passed("1-list")

    for provider in ["claude", "copilot", "codex"]:
        rows = scene.chatalog("list", "--provider", provider)["sessions"]
        row = next(row for row in rows if row["title"].startswith("Have a subagent"))
        # The vendors' recordings have the same titles.
        scene.chatalog("rename", row["session"], f"An audit by {provider}")
        scene.entry(f"An audit by {provider}").click()
        expect(page.locator(".chat-view-title-container")).to_contain_text(provider)
        expect(scene.chat()).to_contain_text("Have a subagent audit")
        scene.passed(f"2-open-{provider}")

    def stored() -> Any:
        return scene.chatalog("show", session)

    scene.entry("Hello").click(button="right")
    page.get_by_role("menuitem", name="Rename").click(delay=300)
    page.locator(".quick-input-box input").fill("Renamed in the editor")
    page.keyboard.press("Enter")
    scene.eventually("the rename", lambda: stored()["session"]["title"] == "Renamed in the editor")
    scene.entry("Renamed in the editor").click()
    expect(scene.chat()).to_contain_text("Echo: Hello")
    scene.passed("3-rename")

    scene.send("A turn from the editor")
    expect(scene.chat()).to_contain_text("Echo: A turn from the editor")
    scene.eventually("the turn", lambda: len(stored()["chats"][0]["turns"]) == 2)
    scene.passed("4-turn")

    scene.send("EDIT cart.js")
    allow = scene.chat().get_by_role("button", name="Allow once")
    expect(allow).to_be_visible()
    scene.passed("5-question")
    allow.click()
    scene.eventually("the call", lambda: '"confirmed": "user-action"' in json.dumps(stored()))
    expect(scene.chat()).to_contain_text("Echo: EDIT cart.js")
    scene.passed("6-confirmed")

    scene.send("HOLD never")
    expect(scene.chat()).to_contain_text("So far.")
    scene.chat().get_by_role("button", name="Cancel").click()
    scene.eventually("the end", lambda: stored()["chats"][0]["turns"][-1]["state"] == "cancelled")
    scene.passed("7-cancelled")

    page.goto(f"http://127.0.0.1:{EDITOR_PORT}/?tkn=local&folder={scene.env['HOME']}")
    expect(scene.entry("Renamed in the editor")).to_be_visible()
    page.get_by_text("Local", exact=True).last.click()
    page.locator(".action-widget").get_by_text("Claude", exact=True).click(force=True)
    expect(scene.chat()).to_contain_text("Agent's default")
    scene.send("A new session")
    expect(scene.chat()).to_contain_text("Echo: A new session")
    scene.eventually("the row", lambda: scene.chatalog("search", '"a new session"')["sessions"])
    scene.passed("8-new")


@contextmanager
def running(command: list[str], env: dict[str, str]) -> Iterator[IO[str]]:
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield cast(IO[str], process.stdout)
        finally:
            process.terminate()


def run_isolated(programs: Path, editor: Path, screenshots: Path, scratch: Path) -> None:
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    home, data = scratch / "home", scratch / "data"
    shutil.copytree(TESTS / "fixtures/home", home)
    data.mkdir()
    agent = json.dumps(str(programs / "scripted-agent"))
    (data / "config.toml").write_text(f"[agents.claude]\ncommand = {agent}\n")
    settings = scratch / "editor/data/Machine/settings.json"
    settings.parent.mkdir(parents=True)
    settings.write_text(json.dumps({"chat.editor.codex.preferAgentHost": True}))
    env = {"PATH": os.environ["PATH"], "HOME": str(home)}
    command = [str(programs / "chatalog-under-test"), "--json", "--data-dir", str(data)]
    create = ["create", "--provider", "claude", "--workspace", str(home), "--prompt", "Hello"]
    session = json.loads(subprocess.check_output([*command, *create, "--wait"], env=env))["session"]

    with running([*command, "serve"], env) as served:
        url = urlparse(json.loads(served.readline())["url"])
        options = {
            "host": "127.0.0.1",
            "port": EDITOR_PORT,
            "connection-token": "local",
            "server-data-dir": scratch / "editor",
            "telemetry-level": "off",
            "agent-host-bridge-host": url.hostname,
            "agent-host-bridge-port": url.port,
            "agent-host-bridge-connection-token": parse_qs(url.query)["tkn"][0],
        }
        start = ["node", str(editor / "out/server-main.js"), "--disable-workspace-trust"]
        start += [f"--{name}={value}" for name, value in options.items()]
        with running(start, env) as log, sync_playwright() as playwright:
            next(line for line in log if "Web UI available" in line)
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            # The editor draws only the entries of the list that fit.
            page = browser.new_page(viewport={"width": 1500, "height": 1800})
            expect.set_options(timeout=60_000)
            try:
                exercise(Scene(page, command, env, screenshots), session)
            finally:
                page.screenshot(path=screenshots / "last.png")


def install(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["npm", "pack", "--silent", f"code-server@{VERSION}"], cwd=folder, check=True)
    subprocess.run(["tar", "xzf", f"code-server-{VERSION}.tgz"], cwd=folder, check=True)
    editor = folder / "package/lib/vscode"
    subprocess.run(["npm", "install", "--omit=dev", "--ignore-scripts"], cwd=editor, check=True)
    node = Path(shutil.which("node") or "node").resolve().parents[1]
    headers = {"npm_config_nodedir": str(node), "CPATH": str(node / "include")}
    rebuild = ["npm", "rebuild", *NATIVE_MODULES]
    subprocess.run(rebuild, cwd=editor, env={**os.environ, **headers}, check=True)
    (folder / "installed").touch()


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("programs", type=Path, help="the folder with the programs of the tests")
    parser.add_argument(
        "--work", type=Path, default=TESTS.parent / "target/editor", help="where to install"
    )
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    work = args.work.resolve()
    if args.isolated:
        screenshots = work / "screenshots"
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            editor = work / "package/lib/vscode"
            run_isolated(args.programs.resolve(), editor, screenshots, Path(scratch))
        print(f"The screenshots are in {screenshots}")
        return 0

    if not (work / "installed").exists():
        install(work)
    unshare = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    command = [*unshare, sys.executable, __file__, "--isolated", *sys.argv[1:]]
    with tempfile.TemporaryDirectory() as home:
        env = {"PATH": os.environ["PATH"], "HOME": home}
        return subprocess.run(command, env=env, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
