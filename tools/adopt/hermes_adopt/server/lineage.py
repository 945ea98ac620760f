"""A certificate of certbot's, and the files that say how far it has been moved.

/etc/letsencrypt/live/NAME/*.pem            links: into certbot's archive, or to /etc/hermes/KEY.*
/etc/letsencrypt/renewal/NAME.conf          called NAME.conf.hermes while certbot must leave it alone
/etc/hermes/KEY.*                           the files of a key that is served, or about to be
/etc/hermes/adopted/NAME/KEY/recipe         claims KEY, before the nodes make it; emptied when it goes out of use
/etc/hermes/adopted/NAME/KEY/KEY.*          its files while it is not served, so that no timer sees them
/etc/hermes/adopted/NAME/access             empty, with the owner and mode that the old key had
/etc/hermes/adopted/NAME/way-back           until a switch is checked: the key to return to, or nothing for certbot
"""

import contextlib
import fcntl
import os
import re
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from hermes_adopt.protocol import Failure
from hermes_adopt.server import certificate, system

CERTBOT, HERMES = Path("/etc/letsencrypt"), Path("/etc/hermes")
ADOPTED, RENEWAL_STATE = HERMES / "adopted", Path("/var/lib/hermes/renewal")
ENDINGS = {"privkey": "key", "cert": "leaf.pem", "chain": "chain.pem", "fullchain": "crt"}
FILES_OF_A_KEY = [*ENDINGS.values(), "renewal", "csr"]  # the request is what renewal looks for, so it comes last
NOT_FOR_OTHERS = 0o660


def parse_settings(text: str) -> dict[str, str]:
    """The settings of a renewal file or cli.ini, without the webroots."""
    text = re.sub(r"(?ms)^\s*\[\[.*?(?=^\s*\[[^[]|\Z)", "", text)
    lines = re.findall(r"(?m)^[ \t]*([\w-]+)[ \t]*=[ \t]*(.*?)\s*$", text)
    return {name.replace("-", "_"): re.sub(r"""^(['"]+)(.*)\1$""", r"\2", value) for name, value in lines}


@contextlib.contextmanager
def certbot_locked() -> Iterator[None]:
    """Takes the lock as certbot does, which removes the file before it lets go."""
    path = CERTBOT / ".certbot.lock"
    while True:
        with open(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600), "w") as lock:
            try:
                fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError):
                system.note("Waiting for certbot to end.")
                fcntl.lockf(lock, fcntl.LOCK_EX)
            if os.fstat(lock.fileno()).st_nlink:
                try:
                    yield
                finally:
                    path.unlink()
                return


class Lineage:
    def __init__(self, name: str) -> None:
        self.name, self.records = name, ADOPTED / name
        self._conf = CERTBOT / "renewal" / f"{name}.conf"
        self._hidden_conf = self._conf.with_name(f"{name}.conf.hermes")
        self._way_back, self._access = self.records / "way-back", self.records / "access"
        settings = parse_settings(system.read(self.conf))
        self.live = Path(settings.get("privkey", CERTBOT / "live" / name / "privkey.pem")).parent
        self.archive = Path(settings.get("archive_dir", CERTBOT / "archive" / name))

    @property
    def conf(self) -> Path:
        return self._hidden_conf if self._hidden_conf.exists() else self._conf

    @property
    def renewal(self) -> Path:
        """The settings in force, which an admin may have edited since the move."""
        ours = HERMES / f"{self.key}.renewal"
        return ours if self.key and ours.exists() else self.conf

    @property
    def key(self) -> str | None:
        """The split key that it is served with."""
        target = (self.live / "privkey.pem").resolve()
        return target.stem if target.parent == HERMES.resolve() and target.stem in self.claims() else None

    def link(self, kind: str) -> Path:
        return self.live / f"{kind}.pem"

    def archived(self, kind: str, version: int) -> Path:
        return self.archive / f"{kind}{version}.pem"

    def latest_version(self) -> int:
        names = (re.fullmatch(r"fullchain(\d+)\.pem", path.name) for path in self.archive.glob("*"))
        return max((int(found[1]) for found in names if found), default=0)

    def old_keys(self) -> list[Path]:
        return sorted(self.archive.glob("privkey*.pem"))

    def certificates(self) -> set[bytes]:
        """All that a server may have loaded for it."""
        paths = [*self.archive.glob("cert*.pem"), *(HERMES / f"{key}.crt" for key in self.claims())]
        return {found for path in paths if path.exists() and (found := certificate.encoded(path))}

    def claims(self) -> dict[str, str]:
        return {path.parent.name: system.read(path) for path in sorted(self.records.glob("*/recipe"))}

    def claim(self, key: str, recipe: str) -> None:
        for folder in (ADOPTED, self.records, self.records / key):
            folder.mkdir(mode=0o700, exist_ok=True)
            system.sync(folder.parent)
        system.write(self.records / key / "recipe", recipe)

    def forget(self, key: str) -> None:
        if key == self.key:
            raise Failure(f"{self.name} is served with the key {key}")
        self.retire(key)
        shutil.rmtree(self.records / key)
        if not self.claims():
            shutil.rmtree(self.records)

    def has_files(self, key: str) -> bool:
        return any((folder / f"{key}.csr").exists() for folder in (HERMES, self.records / key))

    def take_files(self, key: str, key_file: str, request: str) -> None:
        self.discard_files(key)
        folder = self.records / key
        system.write(folder / f"{key}.key", key_file, 0o600)
        system.write(folder / f"{key}.csr", request)

    def bring_out(self, key: str) -> None:
        """Puts the key's files where renewal finds them. Whoever could read the present key by its group still can."""
        self.set_aside(key)
        folder = self.records / key
        system.write(folder / f"{key}.renewal", system.read(self.renewal), 0o600)
        if not self.key:
            self._access.touch()
            system.copy_access(self.link("privkey"), self._access)
        system.copy_access(self._model_of_access(), folder / f"{key}.key", NOT_FOR_OTHERS)
        move_files(key, FILES_OF_A_KEY, folder, HERMES)

    def _model_of_access(self) -> Path:
        return self.link("privkey") if self.link("privkey").exists() else self._access

    def readers(self) -> str:
        """Empty if only root could read its key file."""
        found = self._model_of_access().stat()
        group = found.st_gid if found.st_mode & stat.S_IRGRP else 0
        return f"{found.st_uid}:{group}" if found.st_uid or group else ""

    def set_aside(self, key: str) -> None:
        if key == self.key:
            raise Failure(f"{self.name} is served with the key {key}")
        move_files(key, FILES_OF_A_KEY[::-1], HERMES, self.records / key)

    def retire(self, key: str) -> None:
        self.claim(key, "")
        self.discard_files(key)

    def discard_files(self, key: str) -> None:
        self.set_aside(key)
        shutil.rmtree(RENEWAL_STATE / key, ignore_errors=True)
        for ending in FILES_OF_A_KEY[::-1]:
            (self.records / key / f"{key}.{ending}").unlink(missing_ok=True)

    @property
    def is_unchecked(self) -> bool:
        return self._way_back.exists()

    @property
    def way_back(self) -> str | None:
        return system.read(self._way_back) or None

    def mark_unchecked(self, way_back: str | None) -> None:
        system.write(self._way_back, way_back or "")

    def mark_checked(self) -> None:
        self._way_back.unlink()
        system.sync(self.records)

    def point_at(self, key: str | None) -> None:
        """At a split key, or at certbot's newest. Needs certbot's lock. certbot never sees links but its own."""
        live = self.live.resolve()
        if key:
            system.rename(self.conf, self._hidden_conf)
            system.relink(live, {f"{kind}.pem": f"{HERMES}/{key}.{ending}" for kind, ending in ENDINGS.items()})
            return
        version = self.latest_version()
        if self.key:
            system.write(self.conf, system.read(self.renewal))
            system.copy_access(self._access, self.archived("privkey", version))
        targets = {f"{kind}.pem": os.path.relpath(self.archived(kind, version), live) for kind in ENDINGS}
        system.relink(live, targets)
        system.rename(self.conf, self._conf)

    def shut_old_keys_away(self) -> None:
        for path in self.old_keys():
            os.chown(path, 0, 0)
            path.chmod(0o600)


def move_files(key: str, endings: list[str], source: Path, destination: Path) -> None:
    for name in (f"{key}.{ending}" for ending in endings):
        if (source / name).exists():
            system.rename(source / name, destination / name)


def find_lineages() -> dict[str, Lineage]:
    matches = (re.fullmatch(r"(?s)([^.].*)\.conf(\.hermes)?", path.name) for path in (CERTBOT / "renewal").glob("*"))
    return {name: Lineage(name) for name in sorted({found[1] for found in matches if found})}
