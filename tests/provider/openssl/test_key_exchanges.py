"""Which TLS 1.2 key exchanges a grant of tls signs. These need no TLS library that offers DHE."""

import os

import pytest
from cryptography.hazmat.primitives import serialization
from support import tls
from support.processes import run

RSA_SHA256 = bytes.fromhex("300d06092a864886f70d01010b0500")
ED25519_KEY = bytes.fromhex("302a300506032b6570032100") + bytes(range(32))
X25519, P521 = b"\x03\x00\x1d\x20", b"\x03\x00\x19\x85\x04"
TIME = b"\x17\x0d300101000000Z"
RANDOMS = 64
PSS = ["-sigopt", "rsa_padding_mode:pss", "-sigopt", "rsa_pss_saltlen:digest"]


def dhe_fields(parameters):
    """The signed parameters up to the public value, and the size of that."""
    numbers = serialization.load_pem_parameters(parameters.read_bytes()).parameter_numbers()
    p, g = (number.to_bytes((number.bit_length() + 7) // 8, "big") for number in (numbers.p, numbers.g))
    return b"".join(len(field).to_bytes(2, "big") + field for field in (p, g)) + len(p).to_bytes(2, "big"), len(p)


def dhe_exchange(parameters):
    fixed, rest = dhe_fields(parameters)
    return os.urandom(RANDOMS) + fixed + os.urandom(rest)


@pytest.mark.parametrize("bits", [2048, 3072, 4096, 6144, 8192])
@pytest.mark.parametrize("family", ["ffdhe", "modp_"])
def test_every_standard_group_is_signed(shared_site, tmp_path, family, bits):
    key, options = shared_site.key_for("tls"), {"text": False}
    options["input"] = message = dhe_exchange(tls.dh_parameters(f"{family}{bits}", tmp_path / "dh.pem"))
    assert shared_site.signature(key, message) == shared_site.signature(shared_site.original, message) is not None
    shared_site.openssl("dgst", "-sign", key, *PSS, "-out", tmp_path / "pss", **options)
    run("openssl", "dgst", "-prverify", shared_site.original, *PSS, "-signature", tmp_path / "pss", **options)


def test_a_grant_that_is_narrowed_goes_on_with_its_old_key_file(site, tmp_path):
    site.hermes("grant", "web", "www", "--allow", "tls")
    assert site.signature(site.key, dhe_exchange(tls.dh_parameters("ffdhe2048", tmp_path / "dh.pem")))
    assert site.signature(site.key) is None


def test_parameters_of_ones_own_are_refused_with_both_ways_on(site, tmp_path):
    run("openssl", "dhparam", "-dsaparam", "-out", tmp_path / "own.pem", 2048)
    key, message = site.plain_grant("web", "edge"), dhe_exchange(tmp_path / "own.pem")
    logged = site.openssl("dgst", "-sign", key, input=message, text=False, check=False).stderr.decode().splitlines()[0]
    for text in ("hermes: key web", "DH parameters of its own", "ffdhe2048'", "'hermes grant web edge --allow sign'"):
        assert text in logged
    site.hermes("grant", "web", "edge", "--allow", "sign")
    assert site.signature(key, message)


def der(tag, *parts):
    body = b"".join(parts)
    size = len(body).to_bytes(max(1, (len(body).bit_length() + 7) // 8), "big")
    return bytes([tag]) + (size if len(body) < 128 else bytes([0x80 + len(size)]) + size) + body


def name(value):
    return der(0x30, der(0x31, der(0x30, b"\x06\x03\x55\x04\x03", der(0x14, value))))


def request(filler, key):
    return der(0x30, b"\x02\x01\x00", name(filler), key, b"\xa0\x00")


def certificate(filler, _):
    return der(0x30, b"\x02\x01\x01", RSA_SHA256, name(filler), der(0x30, TIME, TIME), name(b"x"), ED25519_KEY)


def crl(filler, _):
    return der(0x30, RSA_SHA256, name(filler), TIME)


def disguise(build, key, fixed, rest):
    """The object, with a name that puts the fixed bytes after the randoms, and `rest` bytes before the end."""
    for before in range(RANDOMS):
        for after in range(rest):
            message = build(b"a" * before + fixed + b"b" * after, key)
            if message.index(fixed) == RANDOMS and len(message) == RANDOMS + len(fixed) + rest:
                return message
    raise AssertionError("it does not fit")


@pytest.mark.parametrize(
    ("command", "build", "exchange"),
    [("req", request, "dhe"), ("x509", certificate, "dhe"), ("crl", crl, "dhe")]
    + [("x509", certificate, "p521"), ("crl", crl, "x25519")],
)
def test_a_request_certificate_or_crl_in_the_form_of_an_exchange_is_refused(
    shared_site, tmp_path, command, build, exchange
):
    dhe = dhe_fields(tls.dh_parameters("ffdhe4096", tmp_path / "dh.pem"))
    fixed, rest = {"dhe": dhe, "p521": (P521, 132), "x25519": (X25519, 32)}[exchange]
    public_key = run("openssl", "pkey", "-in", shared_site.original, "-pubout", "-outform", "DER", text=False).stdout
    message = disguise(build, public_key, fixed, rest)

    signature = shared_site.signature(shared_site.key, message)
    signed = der(0x30, message, RSA_SHA256, der(0x03, b"\0", signature))
    run("openssl", command, "-inform", "DER", "-noout", input=signed, text=False)

    limited = shared_site.key_for("tls")
    assert shared_site.signature(limited, message) is None
    assert shared_site.signature(limited, b"\0" + message[1:])
