"""What a certificate says."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding
from renewal.files import domains_of, parse_chain, public_key_of, validity

from hermes_adopt.protocol import Failure
from hermes_adopt.server.system import attempt


@dataclass(frozen=True)
class Certificate:
    domains: list[str]
    key_type: str
    bits: int
    fingerprint: str
    expires: float


def describe(path: Path) -> Certificate:
    chain = parse_chain(path.read_bytes())
    if not chain:
        raise Failure(f"{path} holds no certificate")
    if not domains_of(chain[0]):
        raise Failure(f"{path} names no host")
    lists = (each.value for each in chain[0].extensions if isinstance(each.value, x509.SubjectAlternativeName))
    if any(not isinstance(name, x509.DNSName) for names in lists for name in names):
        raise Failure(f"{path} names more than hosts, such as an IP address, which a split key's request would lose")
    fingerprint, expires = hashlib.sha256(public_key_of(chain[0])).hexdigest(), validity(chain[0])[1].timestamp()
    return Certificate(domains_of(chain[0]), *kind_of_key(chain[0]), fingerprint, expires)


def kind_of_key(leaf: x509.Certificate) -> tuple[str, int]:
    key = leaf.public_key()
    if isinstance(key, ec.EllipticCurvePublicKey):
        return "p256" if isinstance(key.curve, ec.SECP256R1) else key.curve.name, key.key_size
    return ("rsa", key.key_size) if isinstance(key, rsa.RSAPublicKey) else ("unknown", 0)


def fingerprint_of_key(path: Path) -> str | None:
    """None if the file is missing or damaged."""
    done = attempt("openssl", "pkey", "-in", path, "-pubout", "-passin", "pass:")
    return hashlib.sha256(done.stdout.encode()).hexdigest() if done.returncode == 0 else None


def encoded(path: Path) -> bytes | None:
    """The first certificate of a file, as a server sends it."""
    return next((bytes(leaf.public_bytes(Encoding.DER)) for leaf in parse_chain(path.read_bytes())), None)
