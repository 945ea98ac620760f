"""Servers from the distribution's own packages, unpacked rather than installed, so that no service starts."""

import fcntl
import os
import re
import tempfile
from pathlib import Path

from support.processes import run

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hermes" / "debs"


def missing_libraries(packages):
    plan = run("apt-get", "install", "--simulate", "--no-install-recommends", *packages, check=False)
    assert plan.returncode == 0, f"cannot find {' '.join(packages)}; run apt-get update:\n{plan.stderr}"
    return re.findall(r"^Inst (lib\S+)", plan.stdout, re.MULTILINE)


def unpacked(*packages) -> Path:
    """A tree that holds the packages, and the libraries they need that this machine lacks."""
    tree = CACHE / "+".join(packages)
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(f"{tree}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not tree.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                run("apt-get", "download", *packages, *missing_libraries(packages), cwd=scratch)
                for archive in Path(scratch).glob("*.deb"):
                    run("dpkg-deb", "--extract", archive, f"{scratch}/tree")
                Path(scratch, "tree").rename(tree)
    return tree


def library_path(tree) -> str:
    return ":".join(str(folder) for folder in (*tree.glob("usr/lib/*-linux-gnu"), *tree.glob("lib/*-linux-gnu")))


# Accounts that the packages would create. They exist only inside the namespace below.
ACCOUNTS = {"postfix": 64101, "postdrop": 64102, "dovecot": 64103, "dovenull": 64104, "vmail": 64105}

ENTER = """
mount -t overlay overlay -o "lowerdir=$1/usr:/usr" /usr
mount --bind "$2/passwd" /etc/passwd
mount --bind "$2/group" /etc/group
mount -t tmpfs -o mode=755 tmpfs /run
shift 2
exec "$@"
"""


def as_if_installed(tree, folder) -> list:
    """A command prefix for servers with fixed paths. In a mount namespace of its own it lays the tree over /usr, adds
    the service accounts and empties /run. Needs root."""
    entries = {"passwd": "{0}:x:{1}:{1}::/nonexistent:/usr/sbin/nologin\n", "group": "{0}:x:{1}:\n"}
    for name, entry in entries.items():
        ours = "".join(entry.format(*account) for account in ACCOUNTS.items())
        (folder / name).write_text(ours + Path("/etc", name).read_text())
    return ["unshare", "--mount", "sh", "-ec", ENTER, "sh", tree, folder]
