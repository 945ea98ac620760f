"""The command line, as tools/hermes/adopt/adopt.c has read it."""

import re
from dataclasses import dataclass

from hermes_adopt.protocol import Failure

CLIENT_LIMIT = 40


@dataclass(frozen=True)
class Settings:
    host: str
    certificates: list[str]
    ignored: list[str]
    keeper: list[int]
    timeout_ms: int
    wait_ms: int
    dry_run: bool = False
    undo: bool = False
    finish: bool = False
    new_keys: bool = False
    keep_key: bool = False
    unpin: bool = False
    key_type: str | None = None
    threshold: int | None = None
    nodes: str | None = None
    client: str | None = None

    def client_name(self) -> str:
        """It never comes from the server, which could otherwise ask for the keys of another."""
        name = self.client or self.host.rpartition("@")[2]
        if not re.fullmatch(rf"[A-Za-z0-9][A-Za-z0-9._-]{{0,{CLIENT_LIMIT - 1}}}", name):
            raise Failure(
                f'"{name}" cannot be the server\'s name in grants; give --client a name of at most {CLIENT_LIMIT} '
                "letters, digits, dots and dashes"
            )
        return name
