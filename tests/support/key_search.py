"""Searching files and memory for the secret numbers of a private key."""

import base64
import contextlib
import io
import re
from pathlib import Path

from cryptography.hazmat.primitives import serialization

WINDOW = 16
RECORD_HEAD_SIZE = 48 + 5
P256_SHARE_SIZE = 32
SEAT_HEAD_SIZE = 1 + 8
SEED_SIZE = 32
SEAT_KEY_SIZE = SEED_SIZE + 32 + 8


def secrets_of(ordinary_key):
    """Pieces of each secret number, as DER, big-number libraries and text hold it."""
    numbers = serialization.load_pem_private_key(Path(ordinary_key).read_bytes(), None).private_numbers()
    names = ("private_value",) if hasattr(numbers, "private_value") else ("d", "p", "q", "dmp1", "dmq1", "iqmp")
    return pieces_of({name: getattr(numbers, name) for name in names})


def pieces_of(numbers):
    secrets = {}
    for name, value in numbers.items():
        piece = value.to_bytes(max(2 * WINDOW, (value.bit_length() + 7) // 8), "big")[-2 * WINDOW : -WINDOW]
        texts = (piece.hex(), piece.hex().upper(), str(value)[: 2 * WINDOW])
        secrets[name] = (piece, piece[::-1], *(text.encode() for text in texts))
    return secrets


def found_in(chunks, secrets):
    return {name for chunk in chunks for name, forms in secrets.items() if any(form in chunk for form in forms)}


def file_contents(path):
    """The bytes of a file, and whatever base64 in it stands for."""
    contents = path.read_bytes()
    yield contents
    for text in re.findall(rb"[A-Za-z0-9+/\n]{64,}", contents):
        joined = text.replace(b"\n", b"")
        for start in range(4):
            yield base64.b64decode(joined[start : start + (len(joined) - start) // 4 * 4])


def process_memory(pid):
    """Every writable mapping of a process that the test started, also those left out of core dumps."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, permissions = line.split()[:2]
            start, end = (int(address, 16) for address in span.split("-"))
            if permissions.startswith("rw"):
                with contextlib.suppress(OSError):  # unmapped meanwhile
                    memory.seek(start)
                    yield memory.read(end - start)


def stored_secrets(node):
    """The only share of the only key and the seeds of its seat keys, read as docs/protocol.md describes them."""
    state = io.BytesIO(min((node.state / "keys").iterdir()).read_bytes()[8 + 4 + 10 + 1 :])

    def field(width):
        return state.read(int.from_bytes(state.read(width), "big"))

    for _ in range(4):
        field(4)
    assert state.read(2) == b"\0\1"
    state.read(RECORD_HEAD_SIZE)
    encoded = field(2)
    share = int.from_bytes(encoded, "big")
    if len(encoded) == P256_SHARE_SIZE:
        field(2)  # the commitments
    state.read(SEAT_HEAD_SIZE)
    return share, [state.read(SEAT_KEY_SIZE)[:SEED_SIZE] for _ in range(state.read(1)[0])]
