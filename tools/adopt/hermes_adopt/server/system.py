"""Programs, files and notes to the admin."""

import contextlib
import ctypes
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import renewal

from hermes_adopt.protocol import Failure

CERTBOT, HERMES = Path("/etc/letsencrypt"), Path("/etc/hermes")
FAILURES = (Failure, renewal.Failure, OSError)  # those whose text is for the administrator
AT_FDCWD, RENAME_EXCHANGE = -100, 2
POLL_SECONDS = 0.1


def send(line: str) -> None:
    """The work goes on if the admin has gone, since a half-done switch serves nobody."""
    with contextlib.suppress(OSError):
        print(line, file=sys.stdout, flush=True)


def note(text: str) -> None:
    send(json.dumps({"note": text}))


def attempt(*words: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", check=False)


def run(*words: str | Path) -> str:
    done = attempt(*words)
    if done.returncode != 0:
        raise Failure(f"{Path(words[0]).name} failed: {(done.stdout + done.stderr).strip()}")
    return done.stdout


def wait_for(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True


def read(path: Path) -> str:
    """Bytes that are not UTF-8, and line endings, come through `write` as they were."""
    return path.read_bytes().decode(errors="surrogateescape")


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def rename(old: Path, new: Path) -> None:
    old.replace(new)
    sync(new.parent)


def write(path: Path, text: str, mode: int = 0o644) -> None:
    """Replaces the file atomically and durably. One that exists keeps its owner and mode, and a link is followed."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.hermes~")
    draft.unlink(missing_ok=True)
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        if path.exists():
            found = path.stat()
            os.chown(draft, found.st_uid, found.st_gid)
            draft.chmod(found.st_mode)
        file.write(text.encode(errors="surrogateescape"))
    sync(draft)
    rename(draft, path)


def relink(folder: Path, links: dict[str, str]) -> None:
    """Points several links of a folder elsewhere in one step, so that a key and its certificate change together."""
    draft = folder.with_name(f".{folder.name}.hermes~")
    shutil.rmtree(draft, ignore_errors=True)
    run("cp", "--archive", "--link", "--no-dereference", "--no-target-directory", folder, draft)
    for name, target in links.items():
        (draft / name).unlink(missing_ok=True)
        (draft / name).symlink_to(target)
    sync(draft)
    if ctypes.CDLL(None, use_errno=True).renameat2(AT_FDCWD, bytes(draft), AT_FDCWD, bytes(folder), RENAME_EXCHANGE):
        raise Failure(f"cannot replace {folder}: {os.strerror(ctypes.get_errno())}")
    sync(folder.parent)
    shutil.rmtree(draft)


def destroy(*files: Path) -> None:
    """A link is only removed. certbot has made some from one version of a key to another."""
    if real := [path for path in files if not path.is_symlink()]:
        run("shred", "--force", "--remove=unlink", "--", *real)
    for path in files:
        path.unlink(missing_ok=True)
