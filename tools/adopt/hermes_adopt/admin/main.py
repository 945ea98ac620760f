"""The course of each kind of run. Every step can be repeated, so an interrupted run is simply run again."""

import contextlib
import json
import signal
import sys
import time
from typing import Any

from hermes_adopt.admin import screen
from hermes_adopt.admin.cluster import Cluster
from hermes_adopt.admin.plan import PINNED, Move, find_trouble, generation_of, is_pinned, plan_move
from hermes_adopt.admin.remote import Remote
from hermes_adopt.admin.settings import Settings
from hermes_adopt.protocol import Failure, Site, counted

# For handshakes that a server began with a key before it was reloaded.
DRAIN_SECONDS = 3


def clients_of(status: Any) -> dict[str, list[str]]:
    return {key["name"]: key["clients"] for key in status["keys"]}


def is_out_of_reach(key: Any) -> bool:
    """Unlike one whose making was cut short, which nobody was granted, and which can simply be deleted."""
    return bool(key["spare"] < 0 and (key["epoch"] is not None or key["clients"]))


class Run:
    def __init__(self, settings: Settings, remote: Remote) -> None:
        self.settings, self.remote, self.cluster = settings, remote, Cluster(settings)
        self.client = settings.client_name()
        self.failed: list[str] = []

    def fail(self, name: str, reason: object) -> None:
        self.failed.append(name)
        screen.result(f"{name}: FAILED: {reason}".replace("\n", "\n    "))

    def fail_all(self, failures: dict[str, str]) -> None:
        for name, reason in failures.items():
            self.fail(name, reason)

    def survey(self) -> list[Site]:
        """Leaves out those that have failed."""
        found, unreadable = self.remote.ask("survey", names=self.settings.certificates, ignored=self.settings.ignored)
        self.fail_all({name: reason for name, reason in unreadable.items() if name not in self.failed})
        return [Site(**site) for site in found if site["name"] not in self.failed]

    def choose(self, sites: list[Site], wanted: list[Site], otherwise: str) -> list[Site]:
        """A certificate that was named, but that the run does not apply to, is an error."""
        for site in sites:
            if self.settings.certificates and site not in wanted:
                self.fail(site.name, otherwise)
        return wanted

    def adopt(self) -> None:
        settings, sites = self.settings, self.survey()
        interrupted = [site.name for site in sites if site.interrupted]
        if interrupted and not settings.dry_run:
            for name, reason in self.remote.ask("recover", names=interrupted).items():
                self.fail(name, f"it was left half switched, and putting it back failed: {reason}")
            sites = self.survey()
        status = self.cluster.status()  # only now, since the survey may have waited for another admin's run

        if settings.new_keys:
            wanted = self.choose(sites, [site for site in sites if site.key], "it is not on a split key")
        else:
            wanted = [site for site in sites if not site.key or site.interrupted]
            self.report_moved([site for site in sites if site not in wanted], status)
        plan = [plan_move(site, settings, clients_of(status)) for site in wanted]
        for move in plan:
            screen.result(move.describe())
        self.failed += [move.site.name for move in plan if move.refusals]
        moves = [move for move in plan if not move.refusals]

        if moves:
            nodes, threshold = self.choose_nodes({node["name"]: node["reachable"] for node in status["nodes"]})
            screen.result(f"{counted(len(moves), 'key')} on {', '.join(nodes)}; it takes {threshold} of them to sign.")
        if settings.dry_run:
            return
        in_use: dict[str, set[str | None]] = {site.name: {site.key} for site in sites if site.key}
        in_use |= {move.site.name: {move.site.key, move.key} for move in moves}
        self.delete_unused([site for site in sites if site.name in in_use], in_use)
        if moves:
            self.cluster.unlock()
            self.move(self.deliver(moves, nodes, threshold))

    def report_moved(self, sites: list[Site], status: Any) -> None:
        """A handshake proves that a key signs. Without one, the nodes or else the server may know why it does not."""
        keys = {key["name"]: key for key in status["keys"]}
        cures, unexplained = [], []
        for site in (site for site in sites if not site.handshakes):
            if trouble := find_trouble(site, self.settings, keys.get(site.key)):
                self.fail(site.name, trouble[0])
                cures.append(trouble[1])
            else:
                unexplained.append(site.name)
        if unexplained:
            self.fail_all(self.remote.ask("try_signing", names=unexplained))
        for cure in dict.fromkeys(cures):
            screen.result(cure)
        for site in (site for site in sites if site.name not in self.failed):
            screen.result(f"{site.name}: on the split key {site.key} already")

    def choose_nodes(self, recorded: dict[str, bool]) -> tuple[list[str], int]:
        nodes = self.settings.nodes.replace(",", " ").split() if self.settings.nodes else list(recorded)
        threshold = self.settings.threshold or len(nodes) // 2 + 1
        if unknown := [node for node in nodes if node not in recorded]:
            raise Failure(f"there is no node named {unknown[0]}; 'hermes status' lists them")
        if len(nodes) < max(2, threshold):
            raise Failure(f"it takes at least {max(2, threshold)} nodes; record them with 'hermes node add'")
        if silent := [node for node in nodes if not recorded[node]]:
            raise Failure(f"these nodes do not answer: {', '.join(silent)}; start them, or choose others with --nodes")
        return nodes, threshold

    def deliver(self, moves: list[Move], nodes: list[str], threshold: int) -> list[Move]:
        """Makes the keys, and gives the server their files. Returns the moves that can go on."""
        self.remote.ask("claim", claims={move.site.name: [move.key, move.recipe] for move in moves})
        grants = self.cluster.grants_of(self.client)
        ready, requests = [], {}
        for number, move in enumerate(moves, 1):
            try:
                if move.key not in move.site.delivered or move.key not in grants:
                    screen.note(f"[{number}/{len(moves)}] Making the key {move.key}.")
                    if move.keeps_key:
                        self.cluster.split(move.key, nodes, threshold, self.remote.ask("old_key", name=move.site.name))
                    elif move.key not in grants:
                        self.cluster.generate(move.key, nodes, threshold, move.key_type, move.bits)
                    requests[move.key] = self.cluster.request(move.key, move.site.domains)
                ready.append(move)
            except Failure as failure:
                self.fail(move.site.name, failure)

        # A new key gets the terms of the one that it replaces, or else the limits that all of the server's have.
        limits = {terms[1:] for terms in grants.values()}
        usual = limits.pop() if len(limits) == 1 else ()

        # Whoever can read one key file can sign with all that share its credential.
        batches: dict[tuple[str, tuple[str, ...]], list[Move]] = {}
        for move in (move for move in ready if move.key in requests):
            batches.setdefault((move.site.readers, grants.get(move.site.key or "", usual)), []).append(move)
        for (_, terms), batch in batches.items():
            files = self.cluster.grant([move.key for move in batch], self.client, terms)
            parcels = {move.site.name: [move.key, files[move.key], requests[move.key]] for move in batch}
            self.remote.ask("deliver", parcels=parcels)
        return ready

    def move(self, moves: list[Move]) -> None:
        failures = self.remote.ask("move", keys={move.site.name: move.key for move in moves})
        moved = [move for move in moves if move.site.name not in failures]
        self.fail_all(failures)
        screen.result(f"Moved {counted(len(moved), 'certificate')} of {self.settings.host} onto new split keys.")
        if moved and self.settings.new_keys:
            time.sleep(DRAIN_SECONDS)
            self.delete_unused([move.site for move in moved], {move.site.name: {move.key} for move in moved})
        elif moved:
            screen.note("The old keys are still on the server. Once you are content, run this again with --finish.")

    def delete_unused(self, sites: list[Site], in_use: dict[str, set[str | None]]) -> None:
        unused = [(site, key) for site in sites for key in site.claims if key not in in_use.get(site.name, set())]
        if not unused:
            return
        status = self.cluster.status()
        if not any(node["reachable"] for node in status["nodes"]):
            screen.note("warning: no node answers, so the unused keys stay on the nodes until you run this again")
            return
        clients = clients_of(status)
        out_of_reach = {key["name"] for key in status["keys"] if is_out_of_reach(key)}
        if lost := [key for _, key in unused if key in out_of_reach]:
            screen.note(
                f"warning: these unused keys are not deleted, since too few of their nodes are there: {', '.join(lost)}"
                ". Run this again once those are back. If they are lost for good, run 'hermes delete KEY --force'."
            )
        unused = [(site, key) for site, key in unused if key not in out_of_reach]
        silent = [node["name"] for node in status["nodes"] if not node["reachable"]]
        if len(silent) > 1 and (unseen := [key for _, key in unused if key not in clients]):
            screen.note(
                f"warning: {', '.join(silent)} may still hold {', '.join(unseen)}; run this again once they answer"
            )
            unused = [(site, key) for site, key in unused if key in clients]
        if clients.keys() & {key for _, key in unused}:
            self.cluster.unlock()
        for site, key in unused:
            try:
                if generation_of(key, site, self.client) is None:
                    raise Failure(f"it was made under another --client than {self.client}")
                if key in clients:
                    self.cluster.delete(key, self.client, self.client in clients[key])
                    screen.note(f"Deleted the key {key}, which is no longer used.")
            except Failure as failure:
                screen.note(f"warning: the unused key {key} stays on the nodes until a later run: {failure}")
            else:
                self.remote.ask("forget", name=site.name, key=key)

    def undo(self) -> None:
        sites = self.survey()
        sites = self.choose(sites, [site for site in sites if site.claims], "it is not on a split key")
        for site in [site for site in sites if site.key and is_pinned(site, self.settings) and not site.has_whole_key]:
            self.fail(site.name, PINNED)
            sites.remove(site)
        if self.settings.dry_run:
            for site in sites:
                screen.result(f"{site.name}: back to certbot, without the key {', '.join(site.claims)}")
            return
        failures = self.remote.ask("undo", names=[site.name for site in sites])
        undone = [site for site in sites if site.name not in failures]
        self.fail_all(failures)
        screen.result(f"Gave {counted(len(undone), 'certificate')} of {self.settings.host} back to certbot.")
        if undone:
            time.sleep(DRAIN_SECONDS)
            self.delete_unused(undone, {})

    def finish(self) -> None:
        sites = self.survey()
        moved = [site for site in sites if site.key and not site.interrupted]
        names = [site.name for site in self.choose(sites, moved, "it is not on a split key, so its key is in use")]
        files, failures = self.remote.ask("finish", names=names, dry_run=self.settings.dry_run)
        for file in files:
            screen.result(f"{'To destroy' if self.settings.dry_run else 'Destroyed'}: {file}")
        self.fail_all(failures)
        if not files and not self.failed:
            screen.result("No old key of a moved certificate is left.")
        if files and not self.settings.dry_run:
            screen.note("Backups and snapshots of the server may still hold the old keys.")


def main(command_line: str) -> int:
    settings = Settings(**json.loads(command_line))
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        settings.client_name()
        with contextlib.closing(Remote(settings.host)) as remote:
            run = Run(settings, remote)
            (run.undo if settings.undo else run.finish if settings.finish else run.adopt)()
    except (Failure, OSError) as failure:
        screen.note(f"hermes: {failure}")
        return 1
    except KeyboardInterrupt:
        print("hermes: interrupted; run this command again to go on", file=sys.stderr)
        return 1
    if settings.dry_run:
        screen.note("This was a dry run, so nothing has changed.")
    if run.failed:
        screen.note(f"hermes: not done for {', '.join(run.failed)}; the reasons are above")
    return 1 if run.failed else 0
