"""One run of a suite: its options, and ways to build and start the programs that it measures."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .plots import Plot

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HERMES_BUILD", SOURCE / "build")).resolve()


class BenchError(Exception):
    """The suite cannot go on. The message is for the user."""


@dataclass
class Bench:
    quick: bool
    plots: bool
    folder: Path  # for the suite's files; removed at the end
    only: list[str] = field(default_factory=list)  # the parts that were asked for; empty for all
    notes: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)  # raw measurements, shown in the JSON output only
    started: float = field(default_factory=time.monotonic)

    def progress(self, text: str) -> None:
        print(f"[{time.monotonic() - self.started:5.1f} s] {text}", file=sys.stderr, flush=True)

    def note(self, text: str) -> None:
        """Something that a reader of the figures must know, such as why one is missing."""
        self.notes.append(text)

    def table(self, heading: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """Adds a note in Markdown, for the documentation. All columns but the first hold numbers."""
        first, *others = (f"| {' | '.join(row)} |" for row in (heading, *rows))
        self.note("\n".join([first, "|---|" + "--:|" * (len(heading) - 1), *others, ""]))

    def run(self, *command: object, env: Mapping[str, str] | None = None, timeout: float = 1800) -> str:
        """Returns the command's output. env adds to the environment."""
        words = [str(word) for word in command]
        try:
            result = subprocess.run(
                words, capture_output=True, text=True, env={**os.environ, **(env or {})}, timeout=timeout
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise BenchError(f"cannot run {words[0]}: {error}") from error
        if result.returncode != 0:
            raise BenchError(f"{' '.join(words)} exited with {result.returncode}:\n{result.stdout}{result.stderr}")
        return result.stdout

    def run_json(self, *command: object, env: Mapping[str, str] | None = None) -> Any:
        return json.loads(self.run(*command, env=env))

    def program(self, target: str) -> Path:
        """Builds a CMake target, and returns the path of the program of that name."""
        self._build(target)
        return BUILD / "bin" / target

    def install(self) -> Path:
        """Builds everything, and returns a prefix that servers can read after dropping their privileges."""
        self._build("all")
        self.folder.chmod(0o755)
        self.run("cmake", "--install", BUILD, "--prefix", self.folder / "prefix")
        return self.folder / "prefix"

    def plot(self, name: str, plot: Plot) -> None:
        """Writes docs/plots/NAME.svg, if plots were asked for."""
        if self.plots:
            self.progress(f"drawing docs/plots/{name}.svg")
            plot.save(SOURCE / "docs" / "plots" / f"{name}.svg")

    def _build(self, target: str) -> None:
        self.progress(f"building {target}")
        cache = BUILD / "CMakeCache.txt"
        if not cache.exists():
            self.run("cmake", "-S", SOURCE, "-B", BUILD, "-G", "Ninja")
        settings = cache.read_text().splitlines()
        if "CMAKE_BUILD_TYPE:STRING=Debug" in settings or "HERMES_SANITIZE:STRING=" not in settings:
            raise BenchError(f"{BUILD} is a debug or sanitizer build; set HERMES_BUILD to another folder")
        self.run("cmake", "--build", BUILD, "--target", target)
