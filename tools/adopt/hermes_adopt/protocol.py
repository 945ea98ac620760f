"""What the two halves say to each other: a line of JSON at a time, over ssh.

The server begins with GREETING. The admin sends {"do": NAME, "with": ARGUMENTS}. The server answers with any number
of {"note": TEXT}, and then {"result": VALUE} or {"error": TEXT}.
"""

from dataclasses import dataclass

GREETING = "hermes adopt "
VERSION = "1"


class Failure(Exception):
    """Its text is for the administrator."""


@dataclass(frozen=True)
class Site:
    """A certificate of certbot's, as the server describes it."""

    name: str
    domains: list[str]
    key_type: str  # "rsa", "p256", or the name of one that Hermes cannot split
    bits: int
    fingerprint: str  # of its public key
    pins_key: bool  # certbot reuses its key
    has_whole_key: bool  # certbot's archive has the key that is served
    readers: str  # who may read its key, if not root alone
    challenge: str
    hooks: list[str]  # those that run before and after an order
    key: str | None  # the split key that it is served with
    interrupted: bool  # a switch was begun, and not checked
    claims: dict[str, str]  # each key that was begun for it, and that key's recipe; "" once it is out of use
    delivered: list[str]  # those of them whose files the server has
    servers: list[str]
    handshakes: int
    refusals: list[str]


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
