"""Puts certificates into service, checks them, and goes back."""

from collections.abc import Callable, Iterable
from pathlib import Path

from hermes_adopt.protocol import Failure, counted
from hermes_adopt.server import certificate, handshakes, ordinary, system
from hermes_adopt.server.lineage import Lineage, certbot_locked
from hermes_adopt.server.machine import Machine
from hermes_adopt.server.servers import Server
from hermes_adopt.server.system import HERMES

RENEW = Path("/usr/libexec/hermes/renew")
APPEAR_SECONDS = 3

Failures = dict[Lineage, str]


def each(lineages: Iterable[Lineage], step: Callable[[Lineage], object], failures: Failures) -> list[Lineage]:
    """One certificate's failure does not stop the others. Returns those that went through."""
    passed = []
    for lineage in lineages:
        try:
            step(lineage)
            passed.append(lineage)
        except system.FAILURES as failure:
            failures[lineage] = str(failure)
    return passed


def require_signing(key: str, users: Iterable[str]) -> None:
    for user in users or ["root"]:
        done = system.attempt("hermes", "doctor", HERMES / f"{key}.key", "--user", user)
        if done.returncode != 0:
            raise Failure(f"the key {key} cannot sign from this server, as {user}:\n{done.stdout.strip()}")


def can_sign(key: str) -> bool:
    try:
        require_signing(key, [])
    except Failure:
        return False
    return True


def settle(lineage: Lineage) -> None:
    former = lineage.way_back
    lineage.shut_old_keys_away()
    lineage.mark_checked()
    if former:
        lineage.retire(former)


def can_only_go_on(lineage: Lineage) -> bool:
    """As when the key that it was leaving is lost or revoked."""
    if not lineage.key or not lineage.way_back or lineage.key == lineage.way_back:
        return False
    return not can_sign(lineage.way_back) and can_sign(lineage.key)


class Switch:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.failures: Failures = {}

    def move(self, keys: dict[Lineage, str]) -> None:
        def prepare(lineage: Lineage) -> None:
            system.note(f"[{list(keys).index(lineage) + 1}/{len(keys)}] Getting the certificate for {lineage.name}.")
            with certbot_locked():
                lineage.bring_out(keys[lineage])
            try:
                require_signing(keys[lineage], self.machine.users_of(lineage))
            except Failure:
                lineage.discard_files(keys[lineage])  # so that the next run grants it again
                raise
            system.run(RENEW, "--no-deploy", keys[lineage])

        waiting = each(keys, prepare, self.failures)
        if waiting:
            system.run("systemctl", "enable", "--now", "hermes-renew.timer")
        proven: set[Server] = set()
        while wave := self._next_wave(waiting, proven):
            waiting = [lineage for lineage in waiting if lineage not in wave]
            self._move_wave({lineage: keys[lineage] for lineage in wave})
            proven.update(*(self.machine.servers_of(lineage) for lineage in wave if lineage not in self.failures))
            for failed in (lineage for lineage in wave if lineage in self.failures):
                doubted = set(self.machine.servers_of(failed)) - proven
                for lineage in [other for other in waiting if doubted & set(self.machine.servers_of(other))]:
                    waiting.remove(lineage)
                    self.failures[lineage] = f"not tried, since {failed.name} failed on the same server; name it alone"
        for lineage in self.failures:
            if not lineage.is_unchecked and lineage.key != keys[lineage]:
                lineage.set_aside(keys[lineage])
        system.attempt("systemctl", "start", "--no-block", "hermes-probe.service")

    def _next_wave(self, waiting: list[Lineage], proven: set[Server]) -> list[Lineage]:
        """One site goes first on each server, so that a server which cannot use split keys harms only that one."""
        wave, tried = [], set(proven)
        for lineage in sorted(waiting, key=lambda lineage: not self.machine.visits[lineage]):
            if not tried.issuperset(self.machine.servers_of(lineage)):
                wave.append(lineage)
                tried.update(self.machine.servers_of(lineage))
        return wave or waiting

    def _move_wave(self, keys: dict[Lineage, str]) -> None:
        def point(lineage: Lineage) -> None:
            new, present = map(certificate.describe, (HERMES / f"{keys[lineage]}.crt", lineage.link("cert")))
            if not set(new.domains) >= set(present.domains):
                raise Failure("its names have changed meanwhile; run this command again")
            lineage.mark_unchecked(lineage.key)
            for server in self.machine.servers_of(lineage):
                if server not in taken:
                    server.take_provider()
                    taken.add(server)
            lineage.point_at(keys[lineage])

        system.note(f"Switching {', '.join(lineage.name for lineage in keys)}.")
        taken: set[Server] = set()
        with certbot_locked():
            pointed = each(keys, point, self.failures)
        each(self._reload_and_check(pointed, self.failures), settle, self.failures)

        failed = [lineage for lineage in keys if lineage in self.failures and lineage.is_unchecked]
        stuck = self.go_back(failed)
        for lineage in failed:
            outcome = f"Going back failed too: {stuck[lineage]}" if lineage in stuck else "It has been put back."
            self.failures[lineage] += f"\n{outcome}"

    def go_back(self, lineages: list[Lineage]) -> Failures:
        """Returns each unchecked lineage to what it was served with."""

        def point(lineage: Lineage) -> None:
            with certbot_locked():
                lineage.point_at(lineage.way_back)

        failures: Failures = {}
        if lineages:
            system.note(f"Putting back {', '.join(lineage.name for lineage in lineages)}.")
            for lineage in self._reload_and_check(each(lineages, point, failures), failures):
                lineage.mark_checked()
                for key in lineage.claims.keys() - {lineage.key}:
                    lineage.set_aside(key)
        return failures

    def recover(self, lineages: list[Lineage]) -> None:
        """An interrupted run may lie long ago."""
        going_on = list(filter(can_only_go_on, lineages))
        each(self._reload_and_check(going_on, self.failures), settle, self.failures)
        lineages = [lineage for lineage in lineages if lineage not in going_on]
        returning = [lineage for lineage in lineages if lineage.key and not lineage.way_back]
        each(returning, ordinary.ensure_usable, self.failures)
        self.failures |= self.go_back([lineage for lineage in lineages if lineage not in self.failures])

    def undo(self, lineages: list[Lineage]) -> None:
        def prepare(lineage: Lineage) -> None:
            if lineage.key:
                ordinary.ensure_usable(lineage)
            lineage.mark_unchecked(None)

        prepared = each(lineages, prepare, self.failures)
        self.failures |= self.go_back(prepared)
        for lineage in prepared:
            for key in lineage.claims if lineage not in self.failures else []:
                lineage.retire(key)

    def _reload_and_check(self, lineages: list[Lineage], failures: Failures) -> list[Lineage]:
        machine, moved = self.machine, self.machine.moved()
        for server in machine.servers:
            served = [lineage for lineage in lineages if server in machine.servers_of(lineage)]
            try:
                if served:
                    server.follow(moved)
                if not moved:
                    server.drop_provider()
                if served:
                    server.reload()
            except system.FAILURES as failure:
                failures |= dict.fromkeys(served, str(failure))

        expected = {lineage: machine.expectations(lineage) for lineage in lineages if lineage not in failures}
        problems = handshakes.wait_until_served({v: c for visits in expected.values() for v, c in visits.items()})
        for lineage, visits in expected.items():
            if reasons := [problems[visit] for visit in visits if visit in problems]:
                failures[lineage] = reasons[0]
            elif count := len(visits) or self._count_new_handshakes(lineage):
                system.note(f"{lineage.name} is served, in {counted(count, 'handshake')}.")
            else:
                system.note(f"No handshake shows {lineage.name}, as none did before.")
        return [lineage for lineage in lineages if lineage not in failures]

    def _count_new_handshakes(self, lineage: Lineage) -> int:
        """For a site that was down at first, as when its nodes are gone."""

        def count() -> int:
            wanted = certificate.encoded(lineage.link("cert"))
            return sum(served == wanted for served in self.machine.look_for(lineage).values())

        is_expected = any(server.runs for server in self.machine.servers_of(lineage))
        return count() if is_expected and system.wait_for(count, APPEAR_SECONDS) else 0
