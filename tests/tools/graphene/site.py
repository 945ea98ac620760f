"""Driving the graphene program."""

from support.processes import Daemon, free_port, run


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

    def start(self, command, words, *more):
        """Returns a daemon that has an address."""
        port = free_port()
        line = [self.program, *command.split(), "--listen", f"127.0.0.1:{port}", *words.split(), *more]
        daemon = self.stack.enter_context(Daemon(line, self.folder / f"{port}.log", port, cwd=self.folder))
        daemon.wait_for_log("listening on")  # its UDP port opens after the TCP one
        daemon.address = f"127.0.0.1:{port}"
        return daemon

    def serve(self, words, *more):
        return self.start("serve", f"--identity shop.identity --trust alice.record {words}", *more)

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
