"""What Pebble cannot be made to do: certificates of any age, any renewal window, OCSP answers and CRLs."""

import datetime
import json

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509 import ocsp

URL = "http://127.0.0.1:8080"


def in_days(days):
    return datetime.datetime.now(datetime.UTC) + datetime.timedelta(days=days)


def named(text):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


def window(start, end, **more):
    dates = {"start": f"{in_days(start):%FT%T.%f}123Z", "end": in_days(end).isoformat()}
    return json.dumps({"suggestedWindow": dates, **more}).encode()


def responder_at(url):
    access = x509.AccessDescription(x509.OID_OCSP, x509.UniformResourceIdentifier(url))
    return x509.AuthorityInformationAccess([access])


def list_at(url):
    return x509.CRLDistributionPoints([x509.DistributionPoint([x509.UniformResourceIdentifier(url)], None, None, None)])


class Authority:
    """All have one name, so each can pose as another. As with real CAs, the one that issues is not the root."""

    def __init__(self):
        self.key = ec.generate_private_key(ec.SECP256R1())
        builder = x509.CertificateBuilder(
            named("root"), named("CA"), self.key.public_key(), 1, in_days(-999), in_days(999)
        )
        builder = builder.add_extension(x509.BasicConstraints(True, None), critical=True)
        self.certificate = builder.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256())
        self.key_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key())

    def issue(self, public_key, *extensions, left=80, lifetime=90, serial=None, domain="example.org"):
        serial, dates = serial or x509.random_serial_number(), (in_days(left - lifetime), in_days(left))
        builder = x509.CertificateBuilder(named("CA"), named(domain), public_key, serial, *dates)
        for extension in (x509.SubjectAlternativeName([x509.DNSName(domain)]), *extensions):
            builder = builder.add_extension(extension, critical=False)
        return builder.sign(self.key, hashes.SHA256())

    def chain(self, leaf):
        return leaf.public_bytes(Encoding.PEM) + self.certificate.public_bytes(Encoding.PEM)

    def revocation_list(self, *entries, page="/crl"):
        """Of pairs of a certificate and a reason, which may be None."""
        builder = x509.CertificateRevocationListBuilder(named("CA"), in_days(-1), in_days(1))
        scope = x509.IssuingDistributionPoint(
            [x509.UniformResourceIdentifier(URL + page)], None, True, False, None, False, False
        )
        builder = builder.add_extension(scope, critical=True)
        for leaf, reason in entries:
            entry = x509.RevokedCertificateBuilder(leaf.serial_number, in_days(-1))
            entry = entry.add_extension(x509.CRLReason(reason), critical=False) if reason else entry
            builder = builder.add_revoked_certificate(entry.build())
        return builder.sign(self.key, hashes.SHA256()).public_bytes(Encoding.DER)

    def ocsp_answer(self, leaf, reason=None, signer=None, days_left=1):
        """`signer` is a key and its certificate."""
        key, certificate = signer or (self.key, self.certificate)
        status = ocsp.OCSPCertStatus.REVOKED if reason else ocsp.OCSPCertStatus.GOOD
        builder = ocsp.OCSPResponseBuilder().add_response(
            leaf,
            self.certificate,
            hashes.SHA1(),
            status,
            in_days(-2),
            in_days(days_left),
            reason and in_days(-1),
            reason,
        )
        builder = builder.responder_id(ocsp.OCSPResponderEncoding.HASH, certificate)
        builder = builder.certificates([certificate]) if signer else builder
        return builder.sign(key, hashes.SHA256()).public_bytes(Encoding.DER)

    def signer(self, *extensions):
        key = ec.generate_private_key(ec.SECP256R1())
        return key, self.issue(key.public_key(), *extensions)
