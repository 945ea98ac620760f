"""Who uses a certificate's key, going by files, processes and hooks. handshakes.py finds those that these hide."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from renewal.settings import as_text, certbot_ini

from hermes_adopt.server import system
from hermes_adopt.server.lineage import Lineage
from hermes_adopt.server.servers import Server
from hermes_adopt.server.system import CERTBOT, HERMES

# Each place, and how deep it is searched.
PLACES = {"/etc": 8, "/opt": 3, "/var/spool/cron": 2, "/usr/local/etc": 8, "/usr/local/bin": 0, "/usr/local/sbin": 0}
CERTBOT_STORES = [CERTBOT / part for part in ("accounts", "archive", "csr", "keys", "renewal", "renewal-hooks")]
PASSED_OVER = {HERMES, Path("/etc/apparmor.d"), Path("/etc/ssl/certs"), *CERTBOT_STORES}
NOT_IN_FORCE = re.compile(r"(~|\.(git|bak|old|orig|save|swp|dpkg-\w+|ucf-\w+)|^node_modules)$")
SIZE_LIMIT = 1 << 20

PATH = r"""(?<![\w/])/[^\s,;"'\0]+"""
PUBLIC_FILE = r"/(cert|chain|fullchain)\d*\.pem(?![\w.])"

# Where a hook only prints or compares the name of a folder.
ONLY_NAMES = re.compile(r"\b(echo|logger|basename|test) [^;&|\n`(]*|\[\[? [^]\n]* \]|\bcase \S+ in|\$\{\w+##\*/\}")
IF_WRONG = "If that is harmless, give --ignore {}."


@dataclass
class Uses:
    servers: set[Server] = field(default_factory=set)
    refusals: list[str] = field(default_factory=list)
    copies: list[Path] = field(default_factory=list)
    of_archive: list[Path] = field(default_factory=list)  # the files that name an old key itself
    hosts: set[str] = field(default_factory=set)  # the words like host names, in the files that name it


def without_comments(text: str) -> str:
    return re.sub(r"(?m)^[ \t]*#.*$", "", text)


def walk(folder: Path, depth: int) -> Iterator[Path]:
    with contextlib.suppress(OSError):
        for path in sorted(folder.iterdir()):
            if path in PASSED_OVER or NOT_IN_FORCE.search(path.name):
                continue
            if path.is_symlink() or path.is_file():
                yield path
            elif depth > 0 and path.is_dir():
                yield from walk(path, depth - 1)


def small_text(path: Path) -> str:
    with contextlib.suppress(OSError):
        if path.is_file() and path.stat().st_size <= SIZE_LIMIT:
            return without_comments(system.read(path))
    return ""


def script_texts(command: str) -> dict[Path, str]:
    """The scripts that a hook's command runs."""
    programs = (shutil.which(word) or word for word in re.findall(r"[^\s;&|'\"]+", command))
    texts = {Path(program): small_text(Path(program)) for program in programs if program.startswith("/")}
    return {path: text for path, text in texts.items() if "\0" not in text}


class Search:
    def __init__(self, lineages: list[Lineage], servers: list[Server], ignored: list[str]) -> None:
        self._lineages, self._ignored = lineages, ignored
        self._links: dict[Path, Path] = {}
        self._texts: dict[Path, str] = {}
        for path in (path for place, depth in PLACES.items() for path in walk(Path(place), depth)):
            if path.is_symlink():
                self._links[path] = Path(os.path.realpath(path))
            else:
                self._texts[path] = small_text(path)

        self._owners = {path: each for path in [*self._texts, *self._links] for each in servers if each.owns(path)}
        self.obstacles: dict[Server, str | None] = {}
        for server in servers:
            try:
                files = {Path(os.path.realpath(path)): text for path, text in server.configuration().items()}
                self._texts |= {path: without_comments(text) for path, text in files.items()}
                self._owners |= dict.fromkeys(files, server)
                for named in {Path(word) for text in files.values() for word in re.findall(PATH, text)}:
                    if (target := Path(os.path.realpath(named))) != named:
                        self._links[named], self._owners[named] = target, server
                self.obstacles[server] = server.obstacle()
            except system.FAILURES as failure:
                self.obstacles[server] = f"{server.title} would not take a reload, since {failure}"
        self._processes, self._mounts = processes()

    def is_ignored(self, what: Path | str) -> bool:
        return any(Path(what).is_relative_to(ignored) for ignored in self._ignored)

    def _refuse(self, uses: Uses, what: Path | str, reason: str) -> None:
        if not self.is_ignored(what):
            uses.refusals.append(f"{reason} {IF_WRONG.format(what)}")

    def uses_of(self, lineage: Lineage) -> Uses:
        uses = Uses()
        for search in (self._find_mentions, self._find_copies, self._find_hooks, self._find_processes):
            search(lineage, uses)
        uses.refusals = list(dict.fromkeys(uses.refusals))
        return uses

    def _find_mentions(self, lineage: Lineage, uses: Uses) -> None:
        targets = {lineage.live.resolve(), lineage.link("privkey").resolve(), *map(Path.resolve, lineage.old_keys())}
        aliases = [link for link, target in self._links.items() if target in targets and link.parent != lineage.live]
        clues = [str(path) for path in (lineage.live.parent, lineage.archive, *aliases)]
        pattern, named = mention_of(lineage, aliases), set()
        for path, text in self._texts.items():
            if not any(clue in text for clue in clues):
                continue
            server = self._owners.get(path)
            for found in pattern.finditer(text):
                if server:
                    uses.servers.add(server)
                    uses.hosts.update(re.findall(r"[a-z0-9-]+(?:\.[a-z0-9-]+)+", text.lower()))
                    named.add(found["place"])
                if re.match(PUBLIC_FILE, found["rest"]):
                    continue
                if found["place"] == str(lineage.archive) and not self.is_ignored(path):
                    uses.of_archive.append(path)
                if not server:
                    reason = f"{path} names its key, and belongs to no server that is known to load a key file."
                elif found["place"] == str(lineage.archive):
                    reason = f"{path} names a key in {lineage.archive}; have it name the one in {lineage.live}."
                else:
                    reason = server.objection(path, text[: found.end()].rpartition("\n")[2]) or ""
                if reason:
                    self._refuse(uses, path, reason)
        for link in aliases:
            is_in_live = link.parent.resolve() == lineage.live.resolve()
            if not is_in_live and link.is_symlink() and f"/{lineage.archive.parent.name}/" in os.readlink(link):
                uses.of_archive += [] if self.is_ignored(link) else [link]
                self._refuse(uses, link, f"{link} links to its key in the archive; point it into {lineage.live}.")
            elif link in self._owners:
                uses.servers.add(self._owners[link])
            elif str(link) not in named:
                self._refuse(uses, link, f"{link} links to its key, for a program that may not load a key file.")

    def _find_copies(self, lineage: Lineage, uses: Uses) -> None:
        """The second line of a key's base64 holds secret bytes, whatever its type."""
        marks = [lines[2] for path in lineage.old_keys() if len(lines := small_text(path).splitlines()) > 3]
        for path, text in self._texts.items():
            if "PRIVATE KEY" in text and any(mark in text for mark in marks):
                uses.copies.append(path)
                reason = f"{path} holds a copy of its key, which would not change. Use links into {lineage.live}"
                advice = ": FILE to fullchain.pem, and FILE.key to privkey.pem." if "haproxy" in path.parts else "."
                self._refuse(uses, path, reason + advice)

    def _find_hooks(self, lineage: Lineage, uses: Uses) -> None:
        """A hook for all certificates that names some of them is taken to concern only those."""
        common = {path: small_text(path) for path in CERTBOT.glob("renewal-hooks/*/*") if os.access(path, os.X_OK)}
        common |= hooks_in(CERTBOT / "cli.ini", certbot_ini())
        for path, text in (common | hooks_in(lineage.renewal, lineage.settings.parameters)).items():
            names = [each.name for each in self._lineages if re.search(rf"(?<![\w.-]){whole(each.name)}", text)]
            if handles_key(text, lineage) and (path not in common or lineage.name in names or not names):
                self._refuse(uses, path, f"A hook in {path} handles its key, and would get a key file instead.")

    def _find_processes(self, lineage: Lineage, uses: Uses) -> None:
        pattern = mention_of(lineage, [])
        for program, words in self._processes:
            if any(not re.match(PUBLIC_FILE, found["rest"]) for found in pattern.finditer(words)):
                self._refuse(uses, program, f"The program {program} was started with its key.")
        for program, mounted in self._mounts:
            is_part = mounted.is_relative_to(lineage.live) or mounted.is_relative_to(lineage.archive)
            if is_part or lineage.live.is_relative_to(mounted):
                self._refuse(
                    uses, program, f"The container of {program} mounts {mounted}, and would find no key there."
                )


def handles_key(hook: str, lineage: Lineage) -> bool:
    """Anything that a hook does with the folder counts, unless it names one of the public files."""
    deeds = ONLY_NAMES.sub("", hook)
    rests = [found["rest"] for found in mention_of(lineage, []).finditer(deeds)]
    rests += re.findall(r"""RENEWED_LINEAGE[}"]*(\S*)""", deeds)
    return "privkey" in hook or any(not re.match(rf"{PUBLIC_FILE}|[)|]", rest) for rest in rests)


def whole(name: str) -> str:
    return rf"{re.escape(name)}(?![\w.-])"


def mention_of(lineage: Lineage, aliases: list[Path]) -> re.Pattern[str]:
    """A variable or a star in place of the name may stand for any certificate, and so does the folder above."""
    places = [whole(str(path)) for path in (lineage.live, lineage.archive, *aliases)]
    places.append(re.escape(f"{lineage.live.parent}/") + r"[\"']?[$*%{][^/\s]*")
    places.append(re.escape(str(lineage.live.parent)) + r"""/?(?![^\s"';])""")
    return re.compile(rf"(?P<place>{'|'.join(places)})(?=(?P<rest>\S*))")


def hooks_in(path: Path, settings: dict[str, Any]) -> dict[Path, str]:
    commands = "\n".join(as_text(value) for name, value in settings.items() if name.endswith(("_hook", "-hook")))
    return {path: commands, **script_texts(commands)}


def processes() -> tuple[set[tuple[str, str]], set[tuple[str, Path]]]:
    """Each program with its arguments and variables; and the parts of certbot's folder that containers have mounted."""
    started, mounted = set(), set()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            program = system.read(process / "comm").strip()
            words = system.read(process / "cmdline") + system.read(process / "environ")
            if "certbot" not in words and "RENEWED_LINEAGE" not in words:
                started.add((program, words.replace("\0", "\n")))
            if not (process / f"root{HERMES}").exists() or not (process / f"root{HERMES}").samefile(HERMES):
                roots = (line.split()[3] for line in system.read(process / "mountinfo").splitlines())
                parts = (root.partition(f"/{CERTBOT.name}") for root in roots)
                mounted |= {(program, Path(f"{CERTBOT}{rest}")) for _, found, rest in parts if found}
    return started, mounted
