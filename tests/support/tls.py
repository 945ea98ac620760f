"""Certificates, TLS clients that verify them, and load. Everything connects to loopback."""

import datetime
import ipaddress
import socket
import ssl
import threading
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from support.processes import run
from support.server import PAGE

TIMEOUT = 30
REQUEST = "GET / HTTP/1.0\r\n\r\n"
TLS12, TLS13 = ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3


def self_signed(ordinary_key, path, names=("localhost",)) -> Path:
    """Writes a certificate for the names and 127.0.0.1. Clients trust it as it is."""
    key = serialization.load_pem_private_key(Path(ordinary_key).read_bytes(), None)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, names[0])])
    alternatives = [*map(x509.DNSName, names), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number(), now - day, now + day)
        .add_extension(x509.SubjectAlternativeName(alternatives), critical=False)
        .sign(key, hashes.SHA256())
    )
    Path(path).write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
    return Path(path)


def dh_parameters(group, path) -> Path:
    run("openssl", "genpkey", "-genparam", "-algorithm", "DH", "-pkeyopt", f"group:{group}", "-out", path)
    return Path(path)


def context(trusted, version=None, ciphers=None, identity=None) -> ssl.SSLContext:
    """`identity` is a client's certificate and key."""
    made = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    made.load_verify_locations(trusted)
    if version:
        made.minimum_version = made.maximum_version = version
    if ciphers:
        made.set_ciphers(ciphers)
    if identity:
        made.load_cert_chain(*identity)
    return made


def load_context(trusted) -> ssl.SSLContext:
    """For thousands of handshakes. A system may prefer P-384, which would double their cost."""
    made = context(trusted)
    made.set_ecdh_curve("prime256v1")
    return made


def connect(port, client_context, server_name="localhost") -> ssl.SSLSocket:
    """A full handshake; no session is resumed."""
    with socket.create_connection(("127.0.0.1", port), timeout=TIMEOUT) as plain:
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return client_context.wrap_socket(plain, server_hostname=server_name)


def get_page(port, client_context, server_name="localhost"):
    with connect(port, client_context, server_name) as connection:
        connection.sendall(f"GET / HTTP/1.0\r\nHost: {server_name}\r\n\r\n".encode())
        response = b""
        while not response.endswith(PAGE):
            part = connection.recv(65536)
            if not part:
                raise ConnectionError(f"the response is not the page: {response[:200]}")
            response += part


def fetch(port, trusted, server_name="localhost", **options):
    """Raises OSError unless the handshake verifies and the page arrives."""
    get_page(port, context(trusted, **options), server_name)


def s_client(port, trusted, *options, check=True):
    command = ["openssl", "s_client", "-connect", f"127.0.0.1:{port}", "-CAfile", trusted, "-verify_return_error"]
    return run(*command, "-ign_eof", *options, input=REQUEST, check=check)


def gnutls_cli(port, trusted, priority="NORMAL", check=True):
    command = ["gnutls-cli", "--port", port, "--x509cafile", trusted, "--priority", priority, "127.0.0.1"]
    return run(*command, input=REQUEST, check=check)


class Load:
    """Threads that repeat an action until the with statement ends, or `limit` times in all."""

    def __init__(self, action, threads=4, limit=20000):
        self.action, self.remaining = action, limit
        self.succeeded, self.failures = 0, []
        self.lock = threading.Lock()
        self.threads = [threading.Thread(target=self.work) for _ in range(threads)]

    def claim(self):
        with self.lock:
            self.remaining -= 1
            return self.remaining >= 0

    def work(self):
        while self.claim():
            try:
                self.action()
            except Exception as error:
                self.failures.append(error)
            else:
                with self.lock:
                    self.succeeded += 1

    def finish(self):
        """Waits until the limit is reached."""
        for thread in self.threads:
            thread.join()

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_):
        with self.lock:
            self.remaining = 0
        self.finish()


def page_load(port, trusted, **options) -> Load:
    client_context = load_context(trusted)
    return Load(lambda: get_page(port, client_context), **options)


def fetch_many(port, trusted, count, threads=4):
    with page_load(port, trusted, threads=threads, limit=count) as load:
        load.finish()
    assert not load.failures, f"{len(load.failures)} of {count} handshakes failed: {load.failures[:3]}"
