"""A controller and its nodes, as real processes on loopback."""

from support.processes import Daemon, free_port, run


class Fleet:
    """Every node pins the controller "boss", and the file "nodes" holds every node's record."""

    def __init__(self, prefix, folder, stack):
        self.ccbke, self.graphene = prefix / "bin" / "ccbke", prefix / "bin" / "graphene"
        self.folder, self.stack, self.lines = folder, stack, []
        (folder / "boss.plain").write_text(self.identity("boss"))
        (folder / "controllers").write_text(run(self.ccbke, "record", folder / "boss.id").stdout)
        (folder / "nodes").touch()
        self.trust = ["--trust", "nodes"]

    def identity(self, name):
        return run(self.graphene, "identity", self.folder / f"{name}.id", "--name", name).stdout

    def serve(self, name, *command, env=None):
        port = free_port()
        line = [*command, "--listen", f"127.0.0.1:{port}"]
        daemon = Daemon(line, self.folder / f"{name}.log", port, cwd=self.folder, env=env)
        return self.stack.enter_context(daemon)

    def node(self, name, *options, trust=("--trust", "controllers"), listed=True, env=None):
        if not (self.folder / f"{name}.id").exists():
            with open(self.folder / "nodes", "a") as records:
                records.write(self.identity(name))
        daemon = self.serve(name, self.ccbke, "node", "--identity", f"{name}.id", *trust, *options, env=env)
        daemon.wait_for_log("listening on")
        if listed:
            self.lines.append(f"{name} 127.0.0.1:{daemon.port}")
        return daemon

    def administer(self, *words):
        return run(self.graphene, *words, cwd=self.folder).stdout

    def use_key_server(self):
        (self.folder / "authority").write_text(
            self.administer("keyserver", "init", "--state", "state", "--name", "keys")
        )
        server = self.serve("keys", self.graphene, "keyserver", "run", "--state", "state")
        self.authority = ["--authority", "authority", "--keyserver", f"127.0.0.1:{server.port}"]
        self.trust = self.enrol("boss", "--roles", "controller,admin")

    def enrol(self, name, *roles):
        """Returns the options that use the new record."""
        if not (self.folder / f"{name}.id").exists():
            self.identity(name)
        (self.folder / "token").write_text(self.administer("keyserver", "invite", "--state", "state", name, *roles))
        record = self.administer("enrol", "--identity", f"{name}.id", "--token-file", "token", *self.authority)
        (self.folder / f"{name}.record").write_text(record)
        return ["--record", f"{name}.record", *self.authority]

    def revoke(self, name):
        self.administer("revoke", name, "--identity", "boss.id", *self.authority)

    def command(self, verb, *words):
        (self.folder / "roster").write_text("\n".join(self.lines))
        return [self.ccbke, verb, "roster", "--identity", "boss.id", *self.trust, *words]

    def control(self, verb, *words, **options):
        return run(*self.command(verb, *words), cwd=self.folder, **options)
