"""What a certificate says, by way of the openssl command."""

import hashlib
import re
import ssl
from dataclasses import dataclass
from pathlib import Path

from hermes_adopt.protocol import Failure
from hermes_adopt.server.system import attempt, read, run


@dataclass(frozen=True)
class Certificate:
    domains: list[str]
    key_type: str
    bits: int
    fingerprint: str
    expires: int


def describe(path: Path) -> Certificate:
    text = run("openssl", "x509", "-in", path, "-noout", "-text", "-pubkey")

    def field(pattern: str) -> str:
        found = re.search(pattern, text)
        return found[1] if found else ""

    domains = re.findall(r"(?:DNS|IP Address):([^,\s]+)", field(r"Subject Alternative Name:.*\n(.*)"))
    if not domains:
        raise Failure(f"{path} names no host")
    algorithm = field(r"NIST CURVE: (\S+)") or field(r"Public Key Algorithm: (\S+)")
    key_type = {"rsaEncryption": "rsa", "P-256": "p256"}.get(algorithm, algorithm)
    fingerprint = digest(field(r"(?s)(-----BEGIN PUBLIC KEY.*END PUBLIC KEY-----)"))
    expires = ssl.cert_time_to_seconds(field(r"Not After : (.*)"))
    return Certificate(domains, key_type, int(field(r"Public-Key: \((\d+) bit") or 0), fingerprint, int(expires))


def digest(public_key: str) -> str:
    return hashlib.sha256(public_key.strip().encode()).hexdigest()


def fingerprint_of_key(path: Path) -> str | None:
    done = attempt("openssl", "pkey", "-in", path, "-pubout", "-passin", "pass:")
    return digest(done.stdout) if done.returncode == 0 else None


def encoded(path: Path) -> bytes | None:
    """The first certificate of a file, as a server sends it."""
    found = re.search(r"(?s)-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", read(path))
    return ssl.PEM_cert_to_DER_cert(found[0]) if found else None
