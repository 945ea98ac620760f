"""The connection to the server's half."""

import contextlib
import json
import subprocess
import threading
from typing import Any

from hermes_adopt.admin import screen
from hermes_adopt.protocol import GREETING, VERSION, Failure

# Fixed text: every name travels in JSON, and none through a shell.
PROGRAM = "/usr/libexec/hermes/adopt-server"
START = f"""sh -c 'test -x {PROGRAM} || exit 127; test "$(id -u)" = 0 && exec {PROGRAM}; exec sudo -n {PROGRAM}'"""
NOT_INSTALLED, SSH_FAILED = 127, 255
RELAY_SECONDS = 1  # a shared connection of ssh's keeps the pipe open


class Remote:
    def __init__(self, host: str) -> None:
        self.host = host
        command = ["ssh", "-Tax", "-o", "ServerAliveInterval=15", "--", host, START]
        pipe = subprocess.PIPE
        self._ssh = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, errors="replace")
        assert self._ssh.stdin and self._ssh.stdout
        self._requests, self._replies = self._ssh.stdin, self._ssh.stdout
        self._relay = threading.Thread(target=self._relay_errors, daemon=True)
        self._relay.start()
        self._greet()

    def _relay_errors(self) -> None:
        for line in self._ssh.stderr or []:
            screen.note(line.rstrip())

    def _greet(self) -> None:
        for line in self._replies:  # a login script may print first
            if line.startswith(GREETING):
                if line.split()[-1] != VERSION:
                    raise Failure(f"{self.host} has another release of Hermes; install the same one on both machines")
                return
        self._relay.join(RELAY_SECONDS)
        causes = {
            SSH_FAILED: f"cannot log in to {self.host}; 'ssh {self.host}' must work",
            NOT_INSTALLED: f"{self.host} lacks {PROGRAM}; install this release's hermes-provider there",
        }
        needs_root = f"cannot become root on {self.host}; log in as root, or as a user whose sudo needs no password"
        raise Failure(causes.get(self._ssh.wait(), needs_root))

    def ask(self, action: str, **arguments: object) -> Any:
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps({"do": action, "with": arguments}), file=self._requests, flush=True)
        for line in self._replies:
            reply = json.loads(line)
            if "result" in reply:
                return reply["result"]
            if "error" in reply:
                raise Failure(f"on {self.host}: {reply['error']}")
            screen.note(reply["note"])
        self._relay.join(RELAY_SECONDS)
        raise Failure(f"the connection to {self.host} was lost; run this command again")

    def close(self) -> None:
        """The server finishes a switch that it has begun, and this does not wait for that."""
        with contextlib.suppress(BrokenPipeError):
            self._requests.close()
        self._ssh.terminate()
        self._ssh.wait()
