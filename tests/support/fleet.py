"""A cluster whose nodes each have a network stack, a small disk and a calendar of their own. Needs root."""

import contextlib
import datetime
import errno
import os
import re
from pathlib import Path

from support.netns import Namespace
from support.nodes import WatchedNode, WatchedSite

DISK_SIZE = "4m"


def calendar_environment(file):
    """The date follows the offset in the file. The monotonic clock stays true, as when a real clock is set."""
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    return {
        "LD_PRELOAD": str(library),
        "FAKETIME_TIMESTAMP_FILE": str(file),
        "FAKETIME_CACHE_DURATION": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "FAKETIME_FORCE_MONOTONIC_FIX": "0",
    }


class FleetNode(WatchedNode):
    """Its state and its audit log are on `disk`."""

    def __init__(self, cluster, name, host):
        super().__init__(cluster, name)
        self.host, self.address = host, f"{host.address}:{self.port}"
        self.configure(f"listen = {self.address}\naudit = {self.state}/audit.log")

        self.mounts = Namespace("mount")
        cover = f"""cd "$1"
                    mount --no-canonicalize -t tmpfs -o size={DISK_SIZE},mode=700 tmpfs "$1"
                    cp -a . "$1"
                    mount -t tmpfs tmpfs /dev/shm"""  # where libfaketime leaves files when it is killed
        self.mounts.run("sh", "-ec", cover, "sh", self.state)
        self.disk = Path(f"/proc/{self.mounts.pid}/root{self.state}")

        self.calendar = cluster.folder / f"{name}.calendar"
        self.set_calendar(0)
        variables = [f"{name}={value}" for name, value in calendar_environment(self.calendar).items()]
        self.command = [str(word) for word in self.mounts.command("env", *variables, *self.command)]
        del self.options["env"]

    def start(self):
        with self.host.inside():
            return super().start()

    def get(self, path):
        with self.host.inside():
            return super().get(path)

    def pids(self):
        return [self.process.pid]

    def set_calendar(self, days):
        draft = self.calendar.with_suffix(".draft")
        draft.write_text(f"{days:+}d\n")
        draft.rename(self.calendar)

    def days_ahead(self):
        """By the latest line of its log."""
        logged = re.findall(r"(?m)^(\S+Z) ", self.output())[-1]
        ahead = datetime.datetime.fromisoformat(logged) - datetime.datetime.now(datetime.UTC)
        return round(ahead / datetime.timedelta(days=1))

    def empty_audit_log(self):
        os.truncate(self.disk / "audit.log", 0)

    @contextlib.contextmanager
    def full_disk(self):
        ballast = self.disk / "ballast"
        try:
            with open(ballast, "wb", buffering=0) as file:
                while True:
                    file.write(bytes(65536))
        except OSError as error:
            assert error.errno == errno.ENOSPC
        yield
        ballast.unlink()


class Fleet(WatchedSite):
    """Make it inside a host of the network, which is then the admin's machine."""

    def __init__(self, network, *arguments):
        super().__init__(*arguments)
        self.network = network

    def start_node(self, name=None, run_options=()):
        name = name or f"n{len(self.nodes) + 1}"
        self.nodes.append(FleetNode(self, name, self.network.host(name)))
        return self.nodes[-1].start()

    def __exit__(self, *error):
        try:
            super().__exit__(*error)
        finally:
            for node in self.nodes:
                node.mounts.close()

    def committed_epochs(self):
        return len({epoch for node in self.nodes for epoch in re.findall(r"epoch (\d+) is on", node.output())})
