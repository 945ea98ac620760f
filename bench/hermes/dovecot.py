"""Dovecot: log in over IMAPS and fetch one mail of 1 KB."""

import os
import ssl
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from statistics import median

import support.tls as tls
from harness import BenchError, Figure, Plot
from support.dovecot import PASSWORD, USER, Dovecot

from .lab import NODES, USUAL, Key, Lab, Shape
from .sweeps import client_counts
from .web import GROUP, client_context, take_turns

MAIL = b"Subject: benchmark\r\n\r\n" + (b"x" * 98 + b"\r\n") * 10
SESSION = f'a LOGIN {USER} "{PASSWORD}"\r\nb EXAMINE INBOX\r\nc FETCH 1 BODY.PEEK[]\r\nd LOGOUT\r\n'.encode()
SETTINGS = f"ssl_curve_list = {GROUP}\nssl_options = no_ticket\ndefault_client_limit = 4000"


@dataclass(frozen=True)
class Mailbox:
    port: int
    context: ssl.SSLContext

    def check_ms(self) -> float:
        start = time.perf_counter()
        with tls.connect(self.port, self.context) as connection, connection.makefile("rb") as replies:
            replies.readline()
            connection.sendall(SESSION)
            text = b""
            while b"\r\nd OK" not in text and (line := replies.readline()):
                text += line
        if MAIL not in text:
            raise BenchError(f"Dovecot did not send the mail: {text[-300:]!r}")
        return 1000 * (time.perf_counter() - start)

    def checks_per_second(self, clients: int, count: int) -> float:
        start = time.perf_counter()
        with tls.Load(self.check_ms, threads=clients, limit=count) as load:
            load.finish()
        if load.failures:
            raise BenchError(f"{len(load.failures)} of {count} logins failed: {load.failures[0]}")
        return count / (time.perf_counter() - start)


@contextmanager
def serve(lab: Lab, key: Key, long_lived: bool) -> Iterator[Mailbox]:
    folder = lab.scratch("dovecot")
    with Dovecot(folder, key.file, key.certificate, key.environment, long_lived, settings=SETTINGS) as dovecot:
        dovecot.add_message(MAIL)
        mailbox = Mailbox(dovecot.port, client_context(key))
        mailbox.check_ms()
        yield mailbox


def one_client(lab: Lab, kind: str, long_lived: bool) -> Iterator[Figure]:
    lab.bench.progress(f"Dovecot, {kind} login processes")
    with (
        lab.split_key() as key,
        serve(lab, key, long_lived) as split,
        serve(lab, lab.ordinary_key(), long_lived) as ordinary,
    ):
        split_ms, ordinary_ms = map(median, take_turns([split.check_ms, ordinary.check_ms], lab.scaled(100)))
    process = "a long-lived login process" if long_lived else "a process for each connection"
    yield Figure(f"{kind}_ms_added", split_ms - ordinary_ms, f"2-of-3 adds to a Dovecot login, {process}", "ms")
    yield Figure(f"{kind}_ordinary_ms", ordinary_ms, "that login with an ordinary key", "ms")


def many_clients(lab: Lab) -> None:
    shapes = (USUAL,) if lab.bench.quick else (USUAL, Shape(NODES, NODES))
    with ExitStack() as stack:
        keys = [lab.ordinary_key(), *(stack.enter_context(lab.split_key(shape)) for shape in shapes)]
        mailboxes = {key.label: stack.enter_context(serve(lab, key, long_lived=True)) for key in keys}
        table: dict[str, dict[int, float]] = {label: {} for label in mailboxes}
        for clients in client_counts(lab):
            lab.bench.progress(f"Dovecot, clients: {clients}")
            for label, mailbox in mailboxes.items():
                table[label][clients] = mailbox.checks_per_second(clients, max(clients, lab.scaled(100)))
    lab.tabulate("dovecot_logins_per_s", "clients", table)
    lines = {label: list(row.items()) for label, row in table.items()}
    lab.bench.plot("hermes-dovecot", Plot("Dovecot, one mail of 1 KB", "clients", "logins a second", lines, log_x=True))


def measure(lab: Lab) -> Iterator[Figure]:
    if os.geteuid() != 0:
        lab.bench.note("No Dovecot figures, such as cold_ms_added: its chroot needs root.")
        return
    yield from one_client(lab, "cold", long_lived=False)
    yield from one_client(lab, "warm", long_lived=True)
    many_clients(lab)
