"""A Graphene client written from docs/graphene-protocol.md alone. It is the sample alice, and calls the sample shop."""

import base64
import hashlib
import os
import socket
import struct

from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from dissononce.cipher.aesgcm import AESGCMCipher
from dissononce.cipher.chachapoly import ChaChaPolyCipher
from dissononce.dh.x25519.private import PrivateKey
from dissononce.dh.x25519.public import PublicKey
from dissononce.dh.x25519.x25519 import X25519DH
from dissononce.hash.blake2b import Blake2bHash
from dissononce.processing.handshakepatterns.interactive.IK import IKHandshakePattern
from dissononce.processing.impl.cipherstate import CipherState
from dissononce.processing.impl.handshakestate import HandshakeState
from dissononce.processing.impl.symmetricstate import SymmetricState
from support.paths import SAMPLES

CIPHERS = {"aes256-gcm": AESGCMCipher, "chacha20-poly1305": ChaChaPolyCipher}


def their_state(cipher, dh):
    return HandshakeState(SymmetricState(CipherState(CIPHERS[cipher]()), Blake2bHash()), dh)


def key_pair(secret):
    return X25519DH().generate_keypair(PrivateKey(secret))


def joined_keys(states):
    return b"".join(state._key for state in states)


def prf(key, label, data=b"", size=64):
    return hashlib.blake2b(label + b"\0" + data, key=key, digest_size=size).digest()


def read_keys(name, skip):
    """The kid's input and the Diffie-Hellman key of a record, or the secret of an identity."""
    data = base64.urlsafe_b64decode((SAMPLES / "graphene" / name).read_text().strip().split(":")[1] + "==")[skip:]
    end = 0
    for extra in (1, 1, 0):
        start = end + 2
        end = start + int.from_bytes(data[end:start], "big") + extra
    return hashlib.blake2b(data[:end], digest_size=32).digest(), data[start:end]


class Link:
    def __init__(self, port, source="127.0.0.1"):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=30, source_address=(source, 0))
        self.file = self.socket.makefile("rb")

    def send(self, kind, body):
        self.socket.sendall(struct.pack(">I", kind << 24 | len(body)) + body)

    def receive(self, kind):
        header = self.file.read(4)
        assert header[0] == kind, f"a frame of type {header[0]:#x}"
        return header, self.file.read(int.from_bytes(header[1:], "big"))

    def close(self):
        self.file.close()
        self.socket.close()


def start_session(link, cipher, policy):
    server_kid, server_key = read_keys("shop.record", 1)
    state = their_state(cipher, X25519DH())
    own = key_pair(read_keys("alice.identity", 0)[1])
    state.initialize(IKHandshakePattern(), True, b"graphene/1" + policy + server_kid, own, rs=PublicKey(server_key))
    message, payload = bytearray(), bytearray()
    state.write_message(read_keys("alice.record", 1)[0], message)
    link.send(1, policy + message)
    keys = joined_keys(state.read_message(link.receive(2)[1], payload))
    assert struct.unpack(">I", payload[8:]) == (3600,)
    return bytes(payload[:8]), prf(keys, b"session", state.symmetricstate.get_handshake_hash())


class Session:
    """Speaks chacha20-poly1305 on one link, and sends up to 256 requests without waiting for their answers."""

    def __init__(self, link):
        self.link, self.sent, self.received = link, 0, 0
        sid, key = start_session(link, "chacha20-poly1305", bytes([1, 3, 1, 2, 0]))
        fields = sid + struct.pack(">II", 1, 0) + os.urandom(16)
        link_key = prf(key, b"link", fields)
        link.send(3, fields + prf(link_key, b"recon", size=16))
        self.sealer = ChaCha20Poly1305(prf(link_key, b"c2s", size=32))
        self.opener = ChaCha20Poly1305(prf(link_key, b"s2c", link.receive(0x42)[1][:16], 32))

    def send(self, payload, count=1):
        """All copies go in one write, so that they arrive together."""
        frames = b""
        for number in range(self.sent, self.sent + count):
            plain = struct.pack(">IB", number, number) + payload
            header = struct.pack(">I", 4 << 24 | len(plain) + 16)
            frames += header + self.sealer.encrypt(number.to_bytes(12, "big"), plain, header)
        self.link.socket.sendall(frames)
        self.sent += count

    def receive(self, kind=5):
        """What follows the id in the next frame, which is a RES unless the kind says otherwise."""
        header, sealed = self.link.receive(kind)
        self.received += 1
        return self.opener.decrypt((self.received - 1).to_bytes(12, "big"), sealed, header)[4:]
