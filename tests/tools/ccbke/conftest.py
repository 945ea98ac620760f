"""A controller and its nodes, as real processes on loopback."""

import contextlib

import pytest
from support.processes import Daemon, free_port, run, wait_until


class Fleet:
    """Every node pins the controller "boss", and the file "nodes" holds every node's record."""

    def __init__(self, prefix, folder, stack):
        self.ccbke, self.graphene = prefix / "bin" / "ccbke", prefix / "bin" / "graphene"
        self.folder, self.stack, self.lines = folder, stack, []
        self.identity("boss")
        (folder / "controllers").write_text(run(self.ccbke, "record", folder / "boss.id").stdout)
        (folder / "nodes").touch()
        self.trust = ["--trust", "nodes"]

    def identity(self, name):
        return run(self.graphene, "identity", self.folder / f"{name}.id", "--name", name).stdout

    def serve(self, name, *command):
        port = free_port()
        daemon = Daemon([*command, "--listen", f"127.0.0.1:{port}"], self.folder / f"{name}.log", port, cwd=self.folder)
        return self.stack.enter_context(daemon)

    def node(self, name, *options, trust=("--trust", "controllers"), listed=True):
        if not (self.folder / f"{name}.id").exists():
            with open(self.folder / "nodes", "a") as records:
                records.write(self.identity(name))
        daemon = self.serve(name, self.ccbke, "node", "--identity", f"{name}.id", *trust, *options)
        wait_until(lambda: "listening on" in daemon.output(), f"{name} to be ready")
        if listed:
            self.lines.append(f"{name} 127.0.0.1:{daemon.port}")
        return daemon

    def command(self, verb, *words):
        (self.folder / "roster").write_text("\n".join(self.lines))
        return [self.ccbke, verb, "roster", "--identity", "boss.id", *self.trust, *words]

    def control(self, verb, *words, **options):
        return run(*self.command(verb, *words), cwd=self.folder, **options)


@pytest.fixture
def fleet(prefix, tmp_path):
    with contextlib.ExitStack() as stack:
        yield Fleet(prefix, tmp_path, stack)
