"""How far one certificate has been moved. docs/formats.md describes the file, which every later release must open."""

import json
import os
import re
import stat
from dataclasses import asdict, dataclass, field
from pathlib import Path

from hermes_adopt.protocol import Failure
from hermes_adopt.server import system

VERSION = 1
KEY_NAME = r"[A-Za-z0-9][A-Za-z0-9._@-]{0,62}"  # it becomes part of a path
ACCESS = r"[0-9]{1,10}:[0-9]{1,10}:[0-7]{3}"
CURE = 'see "A damaged record" in /usr/share/doc/hermes-cli/adopt.md'


@dataclass(frozen=True)
class Access:
    user: int = 0
    group: int = 0
    mode: int = 0o600

    @staticmethod
    def of(path: Path) -> "Access":
        found = path.stat()
        return Access(found.st_uid, found.st_gid, found.st_mode & 0o777)

    def __str__(self) -> str:
        return f"{self.user}:{self.group}:{self.mode:03o}"

    def give(self, path: Path, mask: int = 0o777) -> None:
        os.chown(path, self.user, self.group)
        path.chmod(self.mode & mask)

    def readers(self) -> str:
        """Empty if neither an owner nor a group other than root may read."""
        group = self.group if self.mode & stat.S_IRGRP else 0
        return f"{self.user}:{group}" if self.user or group else ""


@dataclass(frozen=True)
class Record:
    keys: dict[str, str] = field(default_factory=dict)  # each with its recipe, or "" once it is out of use
    access: Access = Access()  # that of certbot's key
    unchecked: bool = False  # a switch has begun
    way_back: str | None = None  # the key to return to from that switch, or None for certbot's

    def save(self, path: Path) -> None:
        fields = {"version": VERSION, **asdict(self), "access": str(self.access)}
        system.write(path, json.dumps(fields, indent=2) + "\n", 0o600)


def load(path: Path) -> Record:
    try:
        fields = json.loads(path.read_bytes())
    except FileNotFoundError:
        return Record()
    except (ValueError, RecursionError) as error:
        raise Failure(f"{path} is damaged ({error}); {CURE}") from None
    match fields:
        case {"version": int(version)} if version > VERSION:
            raise Failure(f"{path} is in format {version}, from a later release of Hermes; install that release again")
        case {"version": 1, "keys": dict(keys), "access": str(access), "unchecked": bool(unchecked), "way_back": back}:
            is_sound = all(re.fullmatch(KEY_NAME, key) and isinstance(recipe, str) for key, recipe in keys.items())
            if is_sound and re.fullmatch(ACCESS, access) and back in (None, *keys):
                user, group, mode = access.split(":")
                return Record(keys, Access(int(user), int(group), int(mode, 8)), unchecked, back)
    raise Failure(f"{path} is damaged (a field is missing or wrong); {CURE}")
