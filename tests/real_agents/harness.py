"""Running the program under test, and checking what it says."""

import json
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


class Mismatch(Exception):
    pass


def step(name: str, text: str) -> None:
    print(f"{name}: {text}", flush=True)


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
        return [row["session"] for row in self("list", "--all")["sessions"]]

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
