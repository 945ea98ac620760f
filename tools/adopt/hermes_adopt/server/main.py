"""Answers the admin's half. protocol.py has the form of the messages."""

import fcntl
import json
import os
import signal
import sys
from dataclasses import asdict
from pathlib import Path

from hermes_adopt.protocol import GREETING, VERSION, Failure
from hermes_adopt.server import certificate, ordinary, system
from hermes_adopt.server.lineage import Lineage, certbot_locked
from hermes_adopt.server.machine import Machine
from hermes_adopt.server.servers import find_servers
from hermes_adopt.server.switch import Failures, Switch, each, require_signing
from hermes_adopt.server.uses import IF_WRONG

LOCK = Path("/run/hermes-adopt.lock")


def by_name(failures: Failures) -> dict[str, str]:
    return {lineage.name: reason for lineage, reason in failures.items()}


class Session:
    """Each public method is a request. `survey` comes first."""

    def __init__(self) -> None:
        self._servers = find_servers()

    def _named(self, names: list[str]) -> list[Lineage]:
        return [self._machine.lineages[name] for name in names]

    def survey(self, names: list[str], ignored: list[str]) -> object:
        system.note("Looking at the certificates, and at who uses them.")
        self._machine = Machine(self._servers, names, ignored)
        return [[asdict(self._machine.describe(lineage)) for lineage in self._machine.chosen], self._machine.unreadable]

    def try_signing(self, names: list[str]) -> object:
        failures: Failures = {}
        each(self._named(names), self._require_signing, failures)
        return by_name(failures)

    def _require_signing(self, lineage: Lineage) -> None:
        require_signing(str(lineage.key), self._machine.users_of(lineage))

    def recover(self, names: list[str]) -> object:
        switch = Switch(self._machine)
        switch.recover(self._named(names))
        return by_name(switch.failures)

    def claim(self, claims: dict[str, list[str]]) -> None:
        for name, (key, recipe) in claims.items():
            self._machine.lineages[name].claim(key, recipe)

    def old_key(self, name: str) -> str:
        return system.read(self._machine.lineages[name].link("privkey"))

    def deliver(self, parcels: dict[str, list[str]]) -> None:
        for name, (key, key_file, request) in parcels.items():
            self._machine.lineages[name].take_files(key, key_file, request)

    def move(self, keys: dict[str, str]) -> object:
        switch = Switch(self._machine)
        switch.move({self._machine.lineages[name]: key for name, key in keys.items()})
        return by_name(switch.failures)

    def undo(self, names: list[str]) -> object:
        switch = Switch(self._machine)
        switch.undo(self._named(names))
        return by_name(switch.failures)

    def forget(self, name: str, key: str) -> None:
        self._machine.lineages[name].forget(key)

    def finish(self, names: list[str], dry_run: bool) -> object:
        machine = self._machine

        def require_independent(lineage: Lineage) -> None:
            if users := machine.uses[lineage].of_archive:
                raise Failure(f"{users[0]} needs a key in {lineage.archive}. {IF_WRONG.format(users[0])}")
            self._require_signing(lineage)
            for visit, served in machine.look_for(lineage).items():
                if served != certificate.encoded(lineage.link("cert")):
                    raise Failure(f"{visit} still shows an earlier certificate; reload that server")

        failures: Failures = {}
        finished = each(self._named(names), require_independent, failures)
        with certbot_locked():
            files = ordinary.leftovers(finished)
            if not dry_run:
                system.destroy(*files)
        for path in (path for lineage in finished for path in machine.uses[lineage].copies):
            system.note(f"warning: {path} also holds an old key; destroy it yourself")
        return [list(map(str, files)), by_name(failures)]


def main() -> None:
    signal.signal(signal.SIGHUP, lambda *_: None)
    os.umask(0o022)
    os.chdir("/")
    os.environ.update(PATH="/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/snap/bin", LC_ALL="C.UTF-8")
    system.send(f"\n{GREETING}{VERSION}")
    with open(os.open(LOCK, os.O_CREAT | os.O_WRONLY, 0o600), "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            system.note("Waiting for another 'hermes adopt' on this server.")
            fcntl.flock(lock, fcntl.LOCK_EX)
        session = Session()
        for line in sys.stdin:
            request = json.loads(line)
            try:
                system.send(json.dumps({"result": getattr(session, request["do"])(**request["with"])}))
            except system.FAILURES as failure:
                system.send(json.dumps({"error": str(failure)}))
