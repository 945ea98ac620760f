"""A second controller, written from docs/ccbke.md on other libraries, against the real node."""

import base64
import hashlib
import os
import socket
import struct

from cryptography.hazmat.primitives.asymmetric import ed25519, x25519
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

LABEL = b"ccbke/1 "


def digest(*parts):
    return hashlib.blake2b(b"".join(parts), digest_size=32).digest()


def prf(key, label, data, size=64, prefix=LABEL):
    return hashlib.blake2b(prefix + label + b"\0" + data, key=key, digest_size=size).digest()


def field(data):
    return struct.pack(">H", len(data)) + data


def header(kind, size):
    return struct.pack(">I", kind << 24 | size)


def public(key):
    return key.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw)


def agree(key, peer):
    return key.exchange(x25519.X25519PublicKey.from_public_bytes(peer))


def armor(record):
    return "graphene-record-1:" + base64.urlsafe_b64encode(record + digest(record)[:4]).decode().rstrip("=")


def unarmor(line):
    return base64.urlsafe_b64decode(line.strip().split(":")[1] + "==")


def ask(link, frame, kind):
    link.sendall(frame)
    start = link.recv(4, socket.MSG_WAITALL)
    assert start[0] == kind
    return start + link.recv(int.from_bytes(start[1:], "big"), socket.MSG_WAITALL)


def four_rounds(link, signing_key, kid, node_record):
    """Plays place 2 of a wave of 3. Returns prk and h."""
    x, batch = x25519.X25519PrivateKey.generate(), os.urandom(16)
    r1 = header(0x11, 54) + bytes([1, 1, 3, 1, 1, 0]) + batch + public(x)
    r2 = ask(link, r1, 0x12)
    th = digest(r1, r2)
    prk = prf(th, b"extract", agree(x, r2[36:]))

    leaf, path = digest(b"\0", th, kid, prf(prk, b"mac controller", kid, 32), b"web"), os.urandom(32)
    signature = signing_key.sign(LABEL + b"wave\0" + batch + struct.pack(">H", 3) + digest(b"\1", path, leaf))
    plain = kid + field(b"") + field(b"") + field(signature) + struct.pack(">HH", 2, 3) + path
    r3 = header(0x13, len(plain) + 16) + AESGCM(prf(prk, b"seal controller", b"", 32)).encrypt(bytes(12), plain, th)
    r4 = ask(link, r3, 0x14)

    h3 = digest(th, r3)
    plain = AESGCM(prf(prk, b"seal node", b"", 32)).decrypt(bytes(12), r4[4:], h3)
    claim = digest(b"\0", th, plain[:32], prf(prk, b"mac node", plain[:32], 32), kid)
    ed25519.Ed25519PublicKey.from_public_bytes(node_record[9:41]).verify(plain[38:102], LABEL + b"node\0" + claim)
    return prk, digest(h3, r4)


def two_rounds(link, prk, h):
    """Returns prk, h and the sid."""
    x, rk = x25519.X25519PrivateKey.generate(), prf(prk, b"rekey", h)
    k1 = header(0x15, 72) + prf(prk, b"id", h, 16) + struct.pack(">Q", 1) + public(x)
    k1 += prf(rk, b"tag controller", k1, 16)
    k2 = ask(link, k1, 0x16)
    assert k2[-16:] == prf(rk, b"tag node", k1 + k2[:-16], 16)
    h = digest(k1, k2)
    return prf(rk, b"next", agree(x, k2[4:36]) + h), h, k2[36:44]


def request(link, session_key, sid, payload):
    """Graphene's RECON and first REQ."""
    fields = sid + struct.pack(">II", 1, 0) + os.urandom(16)
    link_key = prf(session_key, b"link", fields, prefix=b"")
    ask(link, header(3, 48) + fields + prf(link_key, b"recon", b"", 16, prefix=b""), 0x42)
    start = header(4, 5 + len(payload) + 16)
    sealed = AESGCM(prf(link_key, b"c2s", b"", 32, prefix=b"")).encrypt(bytes(12), bytes(5) + payload, start)
    ask(link, start + sealed, 5)


def test_the_documented_protocol_gives_the_nodes_exported_key(fleet):
    signing_key = ed25519.Ed25519PrivateKey.generate()
    keys = field(b"python") + b"\1" + field(public(signing_key)) + b"\1" + field(bytes(32))
    record = b"\1" + keys + struct.pack(">IQQ", 2, 0, 0) + field(b"")
    (fleet.folder / "controllers").write_text(armor(record))
    node = fleet.node("web", "--export", "tls=web.psk")

    with socket.create_connection(("127.0.0.1", node.port)) as link:
        prk, h = four_rounds(link, signing_key, digest(keys), unarmor((fleet.folder / "nodes").read_text()))
        prk, h, sid = two_rounds(link, prk, h)
        request(link, prf(prk, b"session", h), sid, b"\1\2" + field(b"tls"))
    assert (fleet.folder / "web.psk").read_text() == prf(prf(prk, b"export", h), b"exporter", b"tls", 32).hex() + "\n"
