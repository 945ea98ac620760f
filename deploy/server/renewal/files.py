"""The files of one certificate, and what is remembered of it between runs."""

import hashlib
import os
import re
import subprocess
import tempfile
import warnings
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from renewal import Failure

FOLDER = Path("/etc/hermes")
STATE = Path("/var/lib/hermes")

Chain = list[x509.Certificate]

# Debian 12's cryptography lacks the successors of not_valid_before and not_valid_after.
warnings.filterwarnings("ignore", "Properties that return a na.ve datetime")


def validity(certificate: x509.Certificate) -> tuple[datetime, datetime]:
    return certificate.not_valid_before.replace(tzinfo=UTC), certificate.not_valid_after.replace(tzinfo=UTC)


def public_key_of(holder: x509.Certificate | x509.CertificateSigningRequest) -> bytes:
    return bytes(holder.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))


def domains_of(holder: x509.Certificate | x509.CertificateSigningRequest) -> list[str]:
    lists = [each.value for each in holder.extensions if isinstance(each.value, x509.SubjectAlternativeName)]
    return [name.lower() for names in lists for name in names.get_values_for_type(x509.DNSName)]


def parse_chain(text: bytes) -> Chain:
    """Empty if there is none, or if any part is damaged."""
    blocks = re.findall(rb"(?s)-----BEGIN CERTIFICATE-----.*?(?:-----END CERTIFICATE-----|\Z)", text)
    try:
        return [x509.load_pem_x509_certificate(block) for block in blocks]
    except ValueError:
        return []


def pem(chain: Chain) -> bytes:
    return b"".join(certificate.public_bytes(Encoding.PEM) for certificate in chain)


def contents(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def replace(path: Path, text: bytes) -> None:
    """After a crash the file is whole, old or new. One that has this text already is left alone."""
    if path.exists() and path.read_bytes() == text:
        return
    with tempfile.TemporaryDirectory(prefix=".renew-", dir=path.parent) as scratch:
        with open(Path(scratch, "new"), "wb") as new:
            new.write(text)
            new.flush()
            os.fchmod(new.fileno(), 0o644)
            os.fsync(new.fileno())
        os.replace(new.name, path)


class Files:
    def __init__(self, name: str) -> None:
        self.key, self.request, self.settings, self.certificate, self.leaf, self.issuers = (
            FOLDER / f"{name}.{ending}" for ending in ("key", "csr", "renewal", "crt", "leaf.pem", "chain.pem")
        )
        self.state = STATE / "renewal" / name

        # `hermes probe` reports the first three, by their presence and time alone.
        self.succeeded, self.failed, self.revoked, self.deploy_pending = (
            self.state / mark for mark in ("succeeded", "failed", "revoked", "deploy-pending")
        )

    def compromise_mark(self, public_key: bytes) -> Path:
        """Common to all certificates, for several may have one key."""
        return self.state.parent / f".compromised-{hashlib.sha256(public_key).hexdigest()}"

    def read_request(self) -> x509.CertificateSigningRequest:
        """A server does not start with another key's certificate, so the request must fit the key file."""
        answer = subprocess.run(["hermes", "pubkey", self.key], capture_output=True)
        if answer.returncode != 0:
            raise Failure(f"{self.request} needs its key file beside it: {answer.stderr.decode(errors='replace')}")
        unfit = Failure(f"{self.request} is no request for {self.key}; make it again with 'hermes csr'")
        try:
            request = x509.load_pem_x509_csr(self.request.read_bytes().removeprefix(b"\xef\xbb\xbf"))
        except ValueError:
            raise unfit from None
        if public_key_of(request) != answer.stdout:
            raise unfit
        return request

    def read_chain(self) -> Chain:
        return parse_chain(contents(self.certificate))

    def write_parts(self, chain: Chain) -> None:
        """They follow NAME.crt on every run, which mends a run that was cut short."""
        replace(self.leaf, pem(chain[:1]))
        replace(self.issuers, pem(chain[1:]))
