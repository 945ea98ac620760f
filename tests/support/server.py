"""What the TLS server fixtures share.

Each takes a folder of its own, a key file (split or ordinary) and a certificate, and is used in a with statement.
`environment` adds variables, such as OPENSSL_CONF. `tls` replaces the lines that name the key and certificate, for
example with what `hermes config` prints. `settings` adds lines."""

import contextlib
import os
from pathlib import Path

from support.processes import Daemon, free_port

PAGE = b"Hermes\n" * 292 + b"end\n"  # 2 KB


class Server(Daemon):
    def __init__(self, folder, environment):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        for parent in (self.folder, *self.folder.parents):  # for processes that drop privileges
            if parent == self.folder or "pytest" in str(parent):
                parent.chmod(0o755)
        variables = {**os.environ, **{name: str(value) for name, value in (environment or {}).items()}}
        super().__init__([], self.folder / "server.log", free_port(), env=variables)

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def runs(self, *command):
        self.command = [str(word) for word in command]

    def pids(self):
        """The first process, then its children."""
        tasks = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return [self.process.pid, *(int(pid) for task in tasks for pid in task.read_text().split())]

    def pids_of(self, program):
        found = []
        for pid in self.pids():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError, PermissionError):  # it has just ended
                if Path(f"/proc/{pid}/exe").readlink().name == program:
                    found.append(pid)
        return found
