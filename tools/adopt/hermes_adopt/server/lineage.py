"""A certificate of certbot's, and the files that say how far it has been moved.

/etc/letsencrypt/live/NAME/*.pem            links: into certbot's archive, or to /etc/hermes/KEY.*
/etc/letsencrypt/renewal/NAME.conf          called NAME.conf.hermes while certbot must leave it alone
/etc/hermes/KEY.*                           the files of a key that is served, or about to be
/etc/hermes/adopted/NAME/KEY.*              those files while it is not served, so that no timer sees them
/etc/hermes/adopted/NAME/record.json        see record.py
"""

import contextlib
import fcntl
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from renewal.files import Files
from renewal.settings import RenewalFile

from hermes_adopt.protocol import Failure
from hermes_adopt.server import certificate, record, system
from hermes_adopt.server.record import Access, Record
from hermes_adopt.server.system import CERTBOT, HERMES

ENDINGS = {"privkey": "key", "cert": "leaf.pem", "chain": "chain.pem", "fullchain": "crt"}
FILES_OF_A_KEY = [*ENDINGS.values(), "renewal", "csr"]  # the request is what renewal looks for, so it comes last
NOT_FOR_OTHERS = 0o660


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


def key_linked_from(live: Path) -> str | None:
    target = Path(os.path.realpath(live / "privkey.pem"))
    return target.stem if target.parent == HERMES.resolve() else None


class Lineage:
    def __init__(self, name: str) -> None:
        """Fails unless its settings and its record can be read, since nothing may be changed on a guess."""
        self.name, self.folder = name, HERMES / "adopted" / name
        self._conf = CERTBOT / "renewal" / f"{name}.conf"
        self._hidden_conf = self._conf.with_name(f"{name}.conf.hermes")
        self._record_file = self.folder / "record.json"
        self._record = record.load(self._record_file)
        places = RenewalFile(self.conf)
        self.live = Path(places.setting("privkey") or CERTBOT / "live" / name / "privkey.pem").parent
        self.archive = Path(places.setting("archive_dir") or CERTBOT / "archive" / name)
        if self._hidden_conf.exists() and (key := key_linked_from(self.live)) and key not in self.claims:
            raise Failure(f"{self._record_file} is missing, or lacks the key {key} that is served; {record.CURE}")
        self.settings = RenewalFile(self.renewal)

    def _save(self, changed: Record) -> None:
        for folder in (self.folder.parent, self.folder):
            if not folder.exists():
                folder.mkdir(mode=0o700)
                system.sync(folder.parent)
        changed.save(self._record_file)
        self._record = changed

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
        key = key_linked_from(self.live)
        return key if key in self.claims else None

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
        paths = [*self.archive.glob("cert*.pem"), *(HERMES / f"{key}.crt" for key in self.claims)]
        return {found for path in paths if path.exists() and (found := certificate.encoded(path))}

    @property
    def claims(self) -> dict[str, str]:
        return self._record.keys

    def claim(self, key: str, recipe: str) -> None:
        """Comes before the nodes make the key, so that none is left behind unknown."""
        self._save(replace(self._record, keys=self.claims | {key: recipe}))

    def retire(self, key: str) -> None:
        self._require_unused(key)
        self.claim(key, "")
        self.discard_files(key)

    def forget(self, key: str) -> None:
        self.retire(key)
        self._save(replace(self._record, keys={other: recipe for other, recipe in self.claims.items() if other != key}))
        if not self.claims:
            shutil.rmtree(self.folder)

    def _require_unused(self, key: str) -> None:
        if key in (self.key, self.way_back):
            raise Failure(f"{self.name} still needs the key {key}")

    def has_files(self, key: str) -> bool:
        return any((folder / f"{key}.csr").exists() for folder in (HERMES, self.folder))

    def take_files(self, key: str, key_file: str, request: str) -> None:
        self.discard_files(key)
        system.write(self.folder / f"{key}.key", key_file, 0o600)
        system.write(self.folder / f"{key}.csr", request)

    def bring_out(self, key: str) -> None:
        """Puts the key's files where renewal finds them. Whoever could read the present key by its group still can."""
        self.set_aside(key)
        system.write(self.folder / f"{key}.renewal", system.read(self.renewal), 0o600)
        if not self.key:
            self._save(replace(self._record, access=self.access))
        self.access.give(self.folder / f"{key}.key", NOT_FOR_OTHERS)
        move_files(key, FILES_OF_A_KEY, self.folder, HERMES)

    @property
    def access(self) -> Access:
        return Access.of(self.link("privkey")) if self.link("privkey").exists() else self._record.access

    def set_aside(self, key: str) -> None:
        self._require_unused(key)
        move_files(key, FILES_OF_A_KEY[::-1], HERMES, self.folder)

    def discard_files(self, key: str) -> None:
        self.set_aside(key)
        shutil.rmtree(Files(key).state, ignore_errors=True)
        for ending in FILES_OF_A_KEY[::-1]:
            (self.folder / f"{key}.{ending}").unlink(missing_ok=True)

    @property
    def is_unchecked(self) -> bool:
        return self._record.unchecked

    @property
    def way_back(self) -> str | None:
        return self._record.way_back

    def mark_unchecked(self, way_back: str | None) -> None:
        self._save(replace(self._record, unchecked=True, way_back=way_back))

    def mark_checked(self) -> None:
        self._save(replace(self._record, unchecked=False, way_back=None))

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
            self._record.access.give(self.archived("privkey", version))
        targets = {f"{kind}.pem": os.path.relpath(self.archived(kind, version), live) for kind in ENDINGS}
        system.relink(live, targets)
        system.rename(self.conf, self._conf)

    def shut_old_keys_away(self) -> None:
        for path in self.old_keys():
            Access().give(path)


def move_files(key: str, endings: list[str], source: Path, destination: Path) -> None:
    for name in (f"{key}.{ending}" for ending in endings):
        if (source / name).exists():
            system.rename(source / name, destination / name)


def find_lineages() -> tuple[dict[str, Lineage], dict[str, str]]:
    """Those that can be read; and for each of the others, why not."""
    matches = (re.fullmatch(r"(?s)([^.].*)\.conf(\.hermes)?", path.name) for path in (CERTBOT / "renewal").glob("*"))
    lineages, unreadable = {}, {}
    for name in sorted({found[1] for found in matches if found}):
        try:
            lineages[name] = Lineage(name)
        except system.FAILURES as failure:
            unreadable[name] = str(failure)
    return lineages, unreadable
