"""Apache with a key, and the two clients that measure it."""

import re
import ssl
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import support.tls as tls
from harness import BenchError
from support.apache import Apache

from .lab import Key, Lab

GROUP = "X25519"
KEY_SHARE = bytes.fromhex("001d0020")  # the number of that group, and the length of its keys
SETTINGS = f"SSLProtocol TLSv1.3\nSSLSessionTickets off\nSSLOpenSSLConfCmd Groups {GROUP}\nListenBacklog 2048"
SIZING = "StartServers 2\nServerLimit 2\nThreadsPerChild 32\nMaxSpareThreads 128\nMaxRequestWorkers 64"
TURN = 10
WARM_UP = 30


@dataclass(frozen=True)
class Site:
    key: Key
    port: int
    context: ssl.SSLContext

    def handshake_ms(self) -> float:
        """From before the TCP connection to the end of the client's handshake. It then fetches the page, untimed, so
        that the server has finished before the next."""
        start = time.perf_counter()
        with tls.connect(self.port, self.context) as connection:
            elapsed = time.perf_counter() - start
            connection.sendall(tls.REQUEST.encode())
            while connection.recv(65536):
                pass
        return 1000 * elapsed


def client_context(key: Key) -> ssl.SSLContext:
    """A first key share of another group would cost a second ClientHello, which the negotiated group does not show."""
    context: ssl.SSLContext = tls.context(key.certificate, tls.TLS13)
    hello = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), hello, server_hostname="localhost").do_handshake()
    if KEY_SHARE not in hello.read():
        raise BenchError(f"Python's TLS client does not start with {GROUP}; run this with OPENSSL_CONF=/dev/null")
    return context


@contextmanager
def serve(lab: Lab, key: Key) -> Iterator[Site]:
    folder = lab.scratch("apache")
    with Apache(folder, key.file, key.certificate, key.environment, settings=SETTINGS, sizing=SIZING) as apache:
        negotiated = tls.s_client(apache.port, key.certificate).stdout
        if f"Temp Key: {GROUP}" not in negotiated or "TLSv1.3" not in negotiated:
            raise BenchError(f"Apache did not negotiate TLS 1.3 with {GROUP}:\n{negotiated}")
        site = Site(key, apache.port, client_context(key))
        for _ in range(WARM_UP):
            site.handshake_ms()
        yield site


def take_turns(samplers: Sequence[Callable[[], float]], count: int) -> list[list[float]]:
    """Each gives `count` samples, a few at a time, so that a noisy spell falls on all alike."""
    samples: list[list[float]] = [[] for _ in samplers]
    for _ in range(0, count, TURN):
        for sampler, taken in zip(samplers, samples, strict=True):
            taken += [sampler() for _ in range(TURN)]
    return samples


def pages_per_second(lab: Lab, site: Site, clients: int, seconds: int) -> float:
    """Each page comes over a new connection with a full handshake."""
    options = [f"-t{min(clients, 2)}", f"-c{clients}", f"-d{seconds}s", "--timeout", "60s", "-H", "Connection: close"]
    report = lab.bench.run("wrk", *options, f"https://127.0.0.1:{site.port}/")
    rate = re.search(r"Requests/sec:\s+([\d.]+)", report)
    if not rate or "Socket errors" in report or "Non-2xx" in report:
        raise BenchError(f"requests failed with the {site.key.label} key and {clients} clients:\n{report}")
    site.handshake_ms()  # waits behind the connections that wrk has left in the queue
    return float(rate[1])
