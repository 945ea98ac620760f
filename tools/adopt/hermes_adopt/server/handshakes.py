"""Handshakes with this machine's own ports, which show who really serves each certificate."""

import contextlib
import io
import ipaddress
import re
import socket
import ssl
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from hermes_adopt.server import system
from hermes_adopt.server.servers import Server

THREADS = 4
ANSWER_SECONDS, TRIAL_SECONDS = 10, 3
RELOAD_SECONDS, FAILURES_IN_A_ROW = 30, 3

# What to send before TLS, each time with a pattern for the last line of the answer.
DIALECTS = {
    "tls": [],
    "proxy": [("PROXY TCP4 127.0.0.1 127.0.0.1 1 1\r\n", "")],
    "smtp": [("", "220 "), ("EHLO localhost\r\n", "250 "), ("STARTTLS\r\n", "220 ")],
    "imap": [("", r"\* OK"), ("a STARTTLS\r\n", "a OK")],
    "pop3": [("", r"\+OK"), ("STLS\r\n", r"\+OK")],
    "sieve": [("", "OK"), ("STARTTLS\r\n", "OK")],
    "ftp": [("", "220 "), ("AUTH TLS\r\n", "234 ")],
}
USUAL_DIALECTS = {21: "ftp", 25: "smtp", 110: "pop3", 143: "imap", 587: "smtp", 4190: "sieve"}
USUAL_DIALECTS |= dict.fromkeys([465, 993, 995], "tls")


def context(ciphers: str | None) -> ssl.SSLContext:
    """It takes any certificate, since each is compared whole. The handshake's signature is still verified."""
    made = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    made.check_hostname, made.verify_mode = False, ssl.CERT_NONE
    if ciphers:
        made.maximum_version = ssl.TLSVersion.TLSv1_2
        made.set_ciphers(ciphers)
    return made


# TLS 1.2 lets a client choose between a site's RSA and ECDSA certificates, and shows a cipher list that lacks one.
CLIENTS = {"any": context(None), "rsa": context("ECDHE+aRSA"), "p256": context("ECDHE+ECDSA")}


@dataclass(frozen=True)
class Port:
    address: str
    number: int
    dialect: str
    program: str
    server: Server | None
    users: frozenset[str]

    def __str__(self) -> str:
        return f"{self.server.title if self.server else self.program} on port {self.number}"


@dataclass(frozen=True)
class Visit:
    port: Port
    name: str
    client: str

    def __str__(self) -> str:
        return f"{self.port}, for {self.name}{'' if self.client == 'any' else ' with TLS 1.2'}"

    def certificate(self, seconds: float = ANSWER_SECONDS) -> bytes | OSError:
        try:
            with socket.create_connection((self.port.address, self.port.number), seconds) as plain:
                with plain.makefile("rb", buffering=0) as answers:
                    for request, last_line in DIALECTS[self.port.dialect]:
                        plain.sendall(request.encode())
                        read_answer(answers, last_line)
                with CLIENTS[self.client].wrap_socket(plain, server_hostname=self.name) as secure:
                    return secure.getpeercert(binary_form=True) or b""
        except OSError as error:
            return error


def read_answer(answers: io.RawIOBase, last_line: str) -> None:
    line = ""
    while not re.match(last_line, line):
        line = answers.readline(1000).decode(errors="replace")
        if not line or re.match(r"[45]\d\d |a (NO|BAD)|-ERR|NO", line):
            raise ConnectionError(f"it answered {line.strip()!r}")


def make(visits: Iterable[Visit]) -> dict[Visit, bytes | OSError]:
    listed = list(dict.fromkeys(visits))
    with ThreadPoolExecutor(THREADS) as pool:
        return dict(zip(listed, pool.map(Visit.certificate, listed), strict=True))


def listeners(servers: list[Server]) -> Iterable[Port]:
    for line in system.run("ss", "--no-header", "--listening", "--tcp", "--numeric", "--processes").splitlines():
        host, _, number = line.split()[3].rpartition(":")
        holders = re.findall(r'\("(.*?)",pid=(\d+)', line)
        groups, users = "", set()
        for _, pid in holders:
            with contextlib.suppress(OSError, KeyError):  # it has ended
                groups += system.read(Path(f"/proc/{pid}/cgroup"))
                users.add(Path(f"/proc/{pid}").owner())
        if not holders or holders[-1][0] == "sshd":
            continue
        server = next((each for each in servers if re.search(rf"/{each.unit}(@-)?\.service", groups)), None)
        address = host.partition("%")[0].strip("[]")
        dialect = USUAL_DIALECTS.get(int(number), "tls")
        yield Port("::" if address == "*" else address, int(number), dialect, holders[-1][0], server, frozenset(users))


def with_tls(port: Port, name: str) -> Port | None:
    """An alert also shows TLS, as from a server that does not know the name, or whose key cannot sign."""
    if port.server and port.server.is_for_mail and port.number in USUAL_DIALECTS:
        return port
    for dialect in dict.fromkeys([port.dialect, *([port.server.second_dialect] if port.server else [])]):
        trial = replace(port, dialect=dialect)
        answer = Visit(trial, name, "any").certificate(ANSWER_SECONDS if port.server else TRIAL_SECONDS)
        if isinstance(answer, bytes) or re.search("ALERT|UNRECOGNIZED_NAME", getattr(answer, "reason", None) or ""):
            return trial
    return None


def find_ports(servers: list[Server], name: str) -> tuple[list[Port], list[Port]]:
    """The ports with TLS; and those that listen everywhere again, at each address, for sites with their own."""
    own = [ipaddress.ip_address(word) for word in system.run("hostname", "--all-ip-addresses").split()]
    near, far = [], []
    for port in dict.fromkeys(listeners(servers)):
        address = ipaddress.ip_address(port.address)
        loopback = {4: "127.0.0.1", 6: "::1"}[address.version]
        near.append(replace(port, address=loopback) if address.is_unspecified else port)
        if address.is_unspecified and port.server:
            far += [replace(port, address=str(other)) for other in own if other.version <= address.version]
    with ThreadPoolExecutor(4 * THREADS) as pool:
        found = list(pool.map(lambda port: with_tls(port, name), near + far))
    return [port for port in found[: len(near)] if port], [port for port in found[len(near) :] if port]


def wait_until_served(expected: dict[Visit, bytes]) -> dict[Visit, str]:
    """Repeats each visit until it shows its certificate. Returns what went wrong with the others."""
    deadline = time.monotonic() + RELOAD_SECONDS
    failures, problems = dict.fromkeys(expected, 0), {}
    while failures:
        for visit, answer in make(failures).items():
            failures[visit] = failures[visit] + 1 if isinstance(answer, OSError) else 0
            if isinstance(answer, OSError) and failures[visit] == FAILURES_IN_A_ROW:
                problems[visit] = f"the handshake with {visit} fails: {answer}"
            elif answer != expected[visit] and time.monotonic() > deadline:
                problems[visit] = f"{visit} does not show the certificate that its links name"
            if answer == expected[visit] or visit in problems:
                del failures[visit]
        time.sleep(3 * system.POLL_SECONDS if failures else 0)
    return problems
