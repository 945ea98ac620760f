"""Graphene against other people's Noise, and against a client written from docs/graphene-protocol.md alone."""

import json
import os
import random
import struct

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305
from dissononce.dh.x25519.private import PrivateKey
from dissononce.dh.x25519.x25519 import X25519DH
from dissononce.extras.dh.dangerous.dh_nogen import NoGenDH
from dissononce.processing.handshakepatterns.interactive.IK import IKHandshakePattern
from support.graphene_peer import CIPHERS, Link, joined_keys, key_pair, prf, start_session, their_state
from support.installed import build_against
from support.paths import BUILD, SAMPLES, VECTORS
from support.processes import Daemon, free_port, run


def our_handshake(policy, *fields):
    output = run(BUILD / "bin" / "noise_transcript", policy, *(field.hex() for field in fields)).stdout
    return [bytes.fromhex(line) for line in output.split()]


@pytest.mark.parametrize("cipher", CIPHERS)
def test_the_handshake_equals_dissononce(cipher):
    draw = random.Random(cipher)
    for size in (0, 1, 32, 200):
        prologue, payload = draw.randbytes(size), draw.randbytes(size)
        secrets = [draw.randbytes(32) for _ in range(4)]
        initiator, responder = (their_state(cipher, NoGenDH(X25519DH(), PrivateKey(secrets[i]))) for i in (1, 3))
        initiator.initialize(IKHandshakePattern(), True, prologue, key_pair(secrets[0]), rs=key_pair(secrets[2]).public)
        responder.initialize(IKHandshakePattern(), False, prologue, key_pair(secrets[2]))
        first, second = bytearray(), bytearray()
        initiator.write_message(payload, first)
        responder.read_message(bytes(first), bytearray())
        keys = joined_keys(responder.write_message(payload[::-1], second))

        expected = [first, second, responder.symmetricstate.get_handshake_hash(), keys]
        assert our_handshake(cipher, prologue, *secrets, payload, payload[::-1]) == expected


@pytest.mark.skipif(
    not (VECTORS / "noise-ik.json").exists(), reason="the published vectors are not part of the project"
)
def test_the_handshake_equals_the_published_vectors():
    vectors = json.loads((VECTORS / "noise-ik.json").read_text())["vectors"]
    assert len(vectors) >= 2
    for vector in vectors:
        cipher = "aes256-gcm" if "AESGCM" in vector["protocol_name"] else "chacha20-poly1305"
        names = ["init_prologue", "init_static", "init_ephemeral", "resp_static", "resp_ephemeral"]
        fields = [vector[name] for name in names] + [message["payload"] for message in vector["messages"][:2]]
        expected = [message["ciphertext"] for message in vector["messages"][:2]] + [vector["handshake_hash"]]
        assert [part.hex() for part in our_handshake(cipher, *map(bytes.fromhex, fields))[:3]] == expected


@pytest.mark.parametrize(
    ("words", "policy", "noise_cipher", "aead", "key_size"),
    [
        ("encrypt", bytes([1, 3, 1, 1, 0]), "aes256-gcm", AESGCM, 32),
        ("chacha20-poly1305", bytes([1, 3, 1, 2, 0]), "chacha20-poly1305", ChaCha20Poly1305, 32),
        ("aes128-gcm", bytes([1, 3, 1, 3, 0]), "aes256-gcm", AESGCM, 16),
        ("aes192-gcm", bytes([1, 3, 1, 4, 0]), "aes256-gcm", AESGCM, 24),
    ],
)
def test_a_second_implementation_calls_and_reconnects(prefix, tmp_path, words, policy, noise_cipher, aead, key_size):
    port, samples = free_port(), SAMPLES / "graphene"
    command = [prefix / "bin/graphene", "serve", "--echo", "--policy", words, "--listen", f"127.0.0.1:{port}"]
    command += ["--identity", samples / "shop.identity", "--trust", samples / "alice.record"]
    with Daemon(command, tmp_path / "log", port):
        link = Link(port)
        sid, key = start_session(link, noise_cipher, policy)
        for number in range(3):  # each request has a link of its own, made from the rolled key
            fields = sid + struct.pack(">II", number + 1, number) + os.urandom(16)
            link_key = prf(key, b"link", fields)
            link.send(3, fields + prf(link_key, b"recon", size=16))
            plain = struct.pack(">IB", number, 0) + b"hello"
            header = struct.pack(">I", 4 << 24 | len(plain) + 16)
            link.send(4, aead(prf(link_key, b"c2s", size=key_size)).encrypt(bytes(12), plain, header))

            ack = link.receive(0x42)[1]
            assert ack[16:] == prf(link_key, b"ack", ack[:16], 16)
            header, sealed = link.receive(5)
            answer = aead(prf(link_key, b"s2c", ack[:16], key_size)).decrypt(bytes(12), sealed, header)
            assert answer == struct.pack(">I", number) + b"hello"
            link.close()
            link, key = Link(port), prf(key, b"roll")
        link.close()


def test_the_example_builds_against_the_installed_library(prefix, tmp_path):
    source = prefix / "share/doc/hermes/examples/graphene/hello.c"
    build_against(prefix, "hermes-graphene", source, tmp_path / "hello", "-Wall", "-Wextra", "-Werror")
    assert run(tmp_path / "hello").stdout == "alice says: hello\nthe server says: welcome\n"
