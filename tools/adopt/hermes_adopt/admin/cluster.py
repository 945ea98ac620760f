"""The admin's commands, which the keeper of tools/hermes/adopt/keeper.h runs."""

import contextlib
import json
import os
import shutil
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hermes_adopt.admin import screen
from hermes_adopt.admin.settings import Settings
from hermes_adopt.protocol import Failure


class Cluster:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        requests, self._output, self._errors = settings.keeper
        self._keeper = socket.socket(fileno=requests)
        self._is_unlocked = False
        self._warnings: set[str] = set()

    def _send(self, *words: str) -> tuple[int, str, str]:
        if any("\0" in word for word in words):  # the server chooses some of them
            raise Failure("a name holds a zero byte")
        for file in (self._output, self._errors):
            os.ftruncate(file, 0)
            os.lseek(file, 0, os.SEEK_SET)
        self._keeper.send("".join(f"{word}\0" for word in words).encode())
        code = self._keeper.recv(1)
        if not code:
            raise Failure("the process that holds the admin key has ended; run this command again")
        output, errors = (os.pread(file, os.fstat(file).st_size, 0) for file in (self._output, self._errors))
        return code[0], output.decode(errors="replace"), errors.decode(errors="replace").strip()

    def _run(self, command: str, *words: str) -> str:
        self.unlock()
        code, output, errors = self._send(command, f"--timeout={self._settings.timeout_ms}ms", *words)
        if code != 0:
            raise Failure(errors.removeprefix("hermes: "))
        for line in errors.splitlines():
            if line.startswith("warning: ") and line not in self._warnings:
                self._warnings.add(line)
                screen.note(line)
        return output

    def unlock(self) -> None:
        if not self._is_unlocked and self._send("unlock")[0] != 0:
            raise Failure("the admin key stays locked")
        self._is_unlocked = True

    def status(self) -> Any:
        _, output, errors = self._send("status", "--json", f"--timeout={self._settings.timeout_ms}ms")
        if not output:
            raise Failure(errors.removeprefix("hermes: "))
        return json.loads(output)

    def _shape(self, key: str, nodes: list[str], threshold: int) -> list[str]:
        wait = self._settings.wait_ms
        return [f"--name={key}", f"--nodes={','.join(nodes)}", f"--threshold={threshold}", f"--wait={wait}ms"]

    def generate(self, key: str, nodes: list[str], threshold: int, key_type: str, bits: int) -> None:
        size = [f"--bits={bits}"] if key_type == "rsa" else []
        self._run("keygen", *self._shape(key, nodes, threshold), f"--type={key_type}", *size)

    def split(self, key: str, nodes: list[str], threshold: int, pem: str) -> None:
        """The whole key touches no disk."""
        with open(os.memfd_create("key"), "w") as file:
            os.fchmod(file.fileno(), 0o600)
            print(pem, file=file, flush=True)
            self._run("split", *self._shape(key, nodes, threshold), f"/proc/{os.getpid()}/fd/{file.fileno()}")

    def request(self, key: str, domains: list[str]) -> str:
        return self._run("csr", f"--name={key}", f"--domain={','.join(domains)}")

    def grants_of(self, client: str) -> dict[str, tuple[str, ...]]:
        """For each of the client's keys, the options that give its terms: first what it may do, then its limits."""
        return {
            key["name"]: (
                f"--allow={','.join(grant['allow'])}",
                f"--from={','.join(grant['from']) or 'any'}",
                f"--expires={grant['expires'] or 'never'}",
                f"--rate={grant['rate'] or 0}",
            )
            for key in self.status()["keys"]
            for grant in key["grants"]
            if grant["client"] == client
        }

    def grant(self, keys: list[str], client: str, terms: tuple[str, ...]) -> dict[str, str]:
        """The key files, which share one credential. It replaces any that an interrupted run did not deliver."""
        with outbox(client) as folder:
            self._run("grant", ",".join(keys), client, *terms, "--replace", f"--out-dir={folder}")
            return {key: (folder / f"{key}.key").read_text() for key in keys}

    def delete(self, key: str, client: str, is_granted: bool) -> None:
        """It fails for a key that another client may use."""
        if is_granted:
            self._run("revoke", key, client)
        self._run("delete", key, "--yes")


@contextlib.contextmanager
def outbox(client: str) -> Iterator[Path]:
    """Key files pass through the admin folder, which is private. The next run clears what a kill has left."""
    folder = Path(os.environ.get("HERMES_HOME") or Path.home() / ".hermes") / f"outbox-{client}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder)
