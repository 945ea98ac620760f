"""Whether the CA has revoked a certificate. Answers come over plain HTTP, so only those that it has signed count."""

import functools
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509 import ocsp

from renewal import Failure, web
from renewal.files import Chain, pem

LONGEST_VALIDITY = timedelta(days=10)  # what public CAs may give an answer

Source = Callable[[str, x509.Certificate, x509.Certificate], x509.ReasonFlags | None]


def require_fresh(made: datetime, next_update: datetime | None) -> None:
    """For good news only. A revocation does not go out of date."""
    if (next_update or made + LONGEST_VALIDITY).replace(tzinfo=UTC) < datetime.now(UTC):
        raise ValueError("the answer is out of date")


def verify_ocsp(answer: bytes, issuer: x509.Certificate) -> None:
    """OpenSSL knows the rules for a responder to which the issuer has delegated."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "answer").write_bytes(answer)
        Path(scratch, "issuer").write_bytes(pem([issuer]))
        trust = ["-CAfile", "issuer", "-verify_other", "issuer", "-partial_chain", "-no-CApath", "-no-CAstore"]
        checked = subprocess.run(["openssl", "ocsp", "-respin", "answer", *trust], cwd=scratch, capture_output=True)
    if checked.returncode != 0 or b"Response verify OK" not in checked.stderr:
        raise ValueError("the issuer has not signed the answer")


def ask_responder(url: str, leaf: x509.Certificate, issuer: x509.Certificate) -> x509.ReasonFlags | None:
    request = ocsp.OCSPRequestBuilder().add_certificate(leaf, issuer, hashes.SHA1()).build()
    answer = web.fetch(url, request.public_bytes(Encoding.DER))
    response = ocsp.load_der_ocsp_response(answer)
    if response.response_status != ocsp.OCSPResponseStatus.SUCCESSFUL:
        raise ValueError(f"the responder says {response.response_status.name}")
    verify_ocsp(answer, issuer)
    if (response.serial_number, response.issuer_key_hash) != (request.serial_number, request.issuer_key_hash):
        raise ValueError("the answer is about another certificate")
    if response.certificate_status == ocsp.OCSPCertStatus.UNKNOWN:
        raise ValueError("the responder does not know the certificate")
    if response.certificate_status == ocsp.OCSPCertStatus.GOOD:
        require_fresh(response.this_update, response.next_update)
        return None
    return response.revocation_reason or x509.ReasonFlags.unspecified


@functools.lru_cache(maxsize=8)
def signed_list(url: str, issuer: x509.Certificate) -> x509.CertificateRevocationList:
    crl = x509.load_der_x509_crl(web.fetch(url))
    if crl.issuer != issuer.subject or not crl.is_signature_valid(issuer.public_key()):
        raise ValueError("the issuer has not signed the list")
    for scope in (each.value for each in crl.extensions if isinstance(each.value, x509.IssuingDistributionPoint)):
        if scope.full_name and x509.UniformResourceIdentifier(url) not in scope.full_name:
            raise ValueError("this is another of the issuer's lists")
    return crl


def look_in_list(url: str, leaf: x509.Certificate, issuer: x509.Certificate) -> x509.ReasonFlags | None:
    crl = signed_list(url, issuer)
    entry = crl.get_revoked_certificate_by_serial_number(leaf.serial_number)
    if entry is None:
        require_fresh(crl.last_update, crl.next_update)
        return None
    reasons = (each.value.reason for each in entry.extensions if isinstance(each.value, x509.CRLReason))
    return next(reasons, x509.ReasonFlags.unspecified)


def sources(leaf: x509.Certificate) -> Iterator[tuple[Source, str]]:
    values = [extension.value for extension in leaf.extensions]
    for access in (each for value in values if isinstance(value, x509.AuthorityInformationAccess) for each in value):
        if access.access_method == x509.OID_OCSP:
            yield ask_responder, str(access.access_location.value)
    for point in (each for value in values if isinstance(value, x509.CRLDistributionPoints) for each in value):
        for name in point.full_name or []:
            yield look_in_list, str(name.value)


def revocation_of(chain: Chain) -> x509.ReasonFlags | None:
    """The first answer that can be believed decides. Fails if the certificate names sources, and none gives one."""
    problems = []
    for source, url in sources(chain[0]):
        if len(chain) < 2:
            raise Failure("the file lacks the issuer's certificate")
        try:
            return source(url, chain[0], chain[1])
        except Failure as error:
            problems.append(str(error))
        except Exception as error:  # anybody on the path can send anything, and cryptography has many ways to refuse it
            problems.append(f"{url}: {error}")
    if problems:
        raise Failure("; ".join(problems))
    return None
