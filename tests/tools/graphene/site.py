"""Driving the graphene program."""

import contextlib
import os
import shutil
import struct

from support.graphene_peer import Link, Session
from support.paths import BUILD, SAMPLES
from support.processes import Daemon, free_port, run


class Clocks:
    """Moves the clocks of the programs that are started with its environment."""

    def __init__(self, file):
        self.file, self.suspended, self.awake = file, 0, 0
        self.env = {**os.environ, "LD_PRELOAD": str(BUILD / "bin/skip_time.so"), "SKIPPED_FILE": str(file)}
        file.write_bytes(bytes(16))

    def skip(self, suspended=0, awake=0):
        self.suspended += suspended
        self.awake += awake
        with self.file.open("r+b") as file:
            file.write(struct.pack("qq", self.suspended, self.awake))


class Site:
    """The graphene program in a folder of its own, where alice and shop have identities and records."""

    def __init__(self, program, folder, stack):
        self.program, self.folder, self.stack = program, folder, stack
        self.identity("alice")
        self.identity("shop")

    def __call__(self, words, *more, **options):
        return run(self.program, *words.split(), *more, cwd=self.folder, **{"input": "", **options})

    def save(self, name, words):
        (self.folder / name).write_text(self(words).stdout)

    def identity(self, name, more=""):
        self.save(f"{name}.record", f"identity {name}.identity --name {name} {more}")

    def fails(self, words, message, code=1, **options):
        result = self(words, check=False, **options)
        assert (result.returncode, result.stdout) == (code, "")
        assert message in result.stderr

    def start(self, command, words, *more, **options):
        """Returns a daemon that has an address."""
        port = free_port()
        line = [self.program, *command.split(), "--listen", f"127.0.0.1:{port}", *words.split(), *more]
        daemon = self.stack.enter_context(Daemon(line, self.folder / f"{port}.log", port, cwd=self.folder, **options))
        daemon.wait_for_log("listening on")  # its UDP port opens after the TCP one
        daemon.address = f"127.0.0.1:{port}"
        return daemon

    def serve(self, words, *more, **options):
        return self.start("serve", f"--identity shop.identity --trust alice.record {words}", *more, **options)

    def use_samples(self):
        """Makes alice and shop those of the client in Python."""
        for name in ("alice.identity", "alice.record", "shop.identity", "shop.record"):
            shutil.copyfile(SAMPLES / "graphene" / name, self.folder / name)

    def session(self, server, source="127.0.0.1"):
        return Session(self.stack.enter_context(contextlib.closing(Link(server.port, source))))

    def tunnel(self, server):
        return self.start("tunnel", f"{server.address} --identity alice.identity --server shop.record")

    def send(self, server, who="alice"):
        return f"send {server.address} --identity {who}.identity --server shop.record"


class KeyServer:
    def __init__(self, graphene):
        self.graphene = graphene
        graphene.save("keys.record", "keyserver init --state keys")
        self.daemon = graphene.start("keyserver run", "--state keys")
        self.options = f"--authority keys.record --keyserver {self.daemon.address}"

    def enrolment(self, name, token):
        return f"enrol --identity {name}.identity --token-file {token}.token {self.options}"

    def enrol(self, name, more=""):
        if not (self.graphene.folder / f"{name}.identity").exists():
            self.graphene.identity(name)
        self.graphene.save(f"{name}.token", f"keyserver invite --state keys {name} {more}")
        return self.graphene(self.enrolment(name, name)).stdout

    def revoke(self, name):
        """Also deletes the identity, so that the next enrolment makes new keys."""
        self.graphene(f"keyserver revoke --state keys {name}")
        (self.graphene.folder / f"{name}.identity").unlink()
