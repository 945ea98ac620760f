"""Hosts with network stacks of their own, on a bridge that has no way out. Needs root.

    with Network() as network:
        n1, www = network.host("n1"), network.host("www")
        with Daemon(n1.command("sharesd", "run", ...), log):
            wait_until(lambda: www.reaches(n1, 7400), "the node")
            n1.unplug()

The bridge is in a namespace too, so the machine's own network never changes. No namespace has a name to clean up.
"""

import contextlib
import ctypes
import os
import subprocess

from support.processes import accepts, run

CLONE_NEWNET = 0x40000000


def _join(namespace_file):
    if ctypes.CDLL(None, use_errno=True).setns(namespace_file.fileno(), CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


class Namespace:
    """New namespaces of the given kinds. They are held by a process that ends with the test, however that ends."""

    def __init__(self, *kinds):
        self._kinds = [f"--{kind}" for kind in kinds]
        holder = ["unshare", *self._kinds, "sh", "-c", "echo; exec cat"]
        self._holder = subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline(), f"cannot make namespaces: {kinds}"
        self.pid = self._holder.pid

    def command(self, *words) -> list:
        """The command line that runs `words` in here. The program takes over nsenter's process id."""
        return ["nsenter", "--target", self.pid, *self._kinds, *words]

    def run(self, *words, **options):
        return run(*self.command(*words), **options)

    @contextlib.contextmanager
    def inside(self):
        """Sockets, threads and processes that this thread makes meanwhile belong to this network stack for good."""
        with open("/proc/thread-self/ns/net") as before, open(f"/proc/{self.pid}/ns/net") as ours:
            _join(ours)
            try:
                yield
            finally:
                _join(before)

    def close(self):
        self._holder.kill()
        self._holder.communicate()


class Host(Namespace):
    """Has `address` and `address6` on eth0, and shares the machine's files and processes."""

    def __init__(self, bridge, name, number):
        super().__init__("net")
        self.name, self.address, self.address6 = name, f"192.0.2.{number}", f"2001:db8::{number}"
        self._bridge, self.port = bridge, f"port{number}"
        bridge.run("ip", "link", "add", self.port, "up", "type", "veth", "peer", "name", "eth0", "netns", self.pid)
        self.plug()
        settings = f"""address add {self.address}/24 dev eth0
                       address add {self.address6}/64 dev eth0 nodad
                       link set lo up
                       link set eth0 up"""
        self.run("ip", "-batch", "-", input=settings)

    def unplug(self):
        """Drops all packets to and from the host, and tells nobody."""
        self._bridge.run("ip", "link", "set", self.port, "nomaster")

    def plug(self):
        self._bridge.run("ip", "link", "set", self.port, "master", "bridge0")

    def reaches(self, other, port) -> bool:
        with self.inside():
            return accepts(port, other.address)


class Network:
    """Use it in a with statement. The hosts are numbered from 1, in address ranges kept for documentation."""

    def __init__(self):
        self.bridge, self.hosts = None, []

    def __enter__(self):
        self.bridge = Namespace("net")
        self.bridge.run("ip", "link", "add", "bridge0", "up", "type", "bridge")
        return self

    def __exit__(self, *_):
        for namespace in (*self.hosts, self.bridge):
            namespace.close()

    def host(self, name) -> Host:
        self.hosts.append(Host(self.bridge, name, len(self.hosts) + 1))
        return self.hosts[-1]
