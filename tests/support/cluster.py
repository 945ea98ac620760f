"""A real cluster on loopback: an administrator's folder and some sharesd daemons."""

import json
import os
import shutil
import signal
import subprocess

from support.paths import BUILD
from support.processes import Daemon, free_port, run, wait_until

# Long enough for a loaded machine. Tests of the deadline choose their own.
PATIENT = "60s"


class Node(Daemon):
    """One sharesd. Daemon gives it start, stop, kill and output; restarts keep its state and its port."""

    def __init__(self, cluster, name, run_options=()):
        self.name, self.state = name, cluster.folder / name
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        sharesd = cluster.program("sharesd")
        self._init = (sharesd, "init", "--state", self.state, "--listen", self.address, "--admin", cluster.token)
        self.token = run(*self._init).stdout.strip()
        super().__init__([sharesd, "run", "--state", self.state, *run_options], cluster.folder / f"{name}.log", port)

    def freeze(self):
        self.signal(signal.SIGSTOP)

    def thaw(self):
        self.signal(signal.SIGCONT)

    def restart(self):
        self.stop()
        self.start()

    def snapshot(self, name="snapshot"):
        """Stops the node, and returns a copy of its state."""
        self.stop()
        return shutil.copytree(self.state, self.state.with_name(f"{self.name}.{name}"))

    def restore(self, snapshot):
        """Stops the node, and puts an earlier state in place."""
        self.stop()
        shutil.rmtree(self.state)
        shutil.copytree(snapshot, self.state)

    def start_afresh(self):
        """Moves its state away, and starts it at the same address with a new identity, which nobody knows yet."""
        self.stop()
        self.state.rename(self.state.with_name(f"{self.name}.{self.token[-8:]}"))
        self.token = run(*self._init).stdout.strip()
        return self.start()


class Cluster:
    """Use it in a with statement. Nodes are named n1, n2 and so on: cluster["n1"], or cluster.nodes[0]."""

    def __init__(self, prefix, folder, nodes=3, passphrase=None):
        self.prefix, self.folder, self.home = prefix, folder, folder / "admin"
        self.nodes, self.token = [], None
        self.unlock = []  # the options that open the admin key
        self._size, self._passphrase = nodes, passphrase

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        if self._passphrase:
            self.passphrase_file = self.folder / "passphrase"
            self.passphrase_file.touch(0o600)
            self.passphrase_file.write_text(self._passphrase + "\n")
            self.unlock = ["--passphrase-file", self.passphrase_file]
        try:
            self.token = self.hermes("init", *(self.unlock or ["--no-passphrase"])).stdout.strip()
            for _ in range(self._size):
                self.add_node()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in self.nodes:
            node.stop()

    def __getitem__(self, name):
        return next(node for node in self.nodes if node.name == name)

    def program(self, name):
        installed = self.prefix / "sbin" / name
        return installed if installed.exists() else self.prefix / "bin" / name

    def hermes(self, *words, home=None, env=None, **options):
        """Runs a command as the administrator, and asserts that it succeeds unless check=False."""
        environment = {**(env or os.environ), "HERMES_HOME": str(home or self.home)}
        if "input" not in options:
            options["input"] = ""
        return run(self.program("hermes"), *words, env=environment, **options)

    def refused(self, *words, code=1, **options):
        """Runs a command that must fail, and returns its message."""
        result = self.hermes(*words, check=False, **options)
        assert result.returncode == code, f"{words} exited with {result.returncode}:\n{result.stderr}"
        return result.stderr

    def killed_at(self, step, *words):
        """Kills a command when it has waited for the nodes that often. Returns False if it succeeds before."""
        shims = f"{BUILD / 'bin/admin_mishaps.so'} {os.environ.get('LD_PRELOAD', '')}"
        environment = {**os.environ, "LD_PRELOAD": shims, "DIE_AT_POLL": str(step)}
        code = self.hermes(*words, env=environment, check=False).returncode
        assert code in (0, -signal.SIGKILL)
        return code != 0

    def stops_of(self, *words):
        """Yields a command's process id whenever it is about to wait for the nodes or to exit, and holds it meanwhile.

        Closing the generator kills the command, which must otherwise succeed."""
        shim = {"LD_PRELOAD": str(BUILD / "bin" / "admin_mishaps.so"), "STOP_AT_EVERY_POLL": "1"}
        command = [str(word) for word in (self.program("hermes"), *words, "--timeout", PATIENT)]
        with subprocess.Popen(command, env={**os.environ, "HERMES_HOME": str(self.home), **shim}) as process:
            try:
                while os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT).si_code == os.CLD_STOPPED:
                    yield process.pid
                    process.send_signal(signal.SIGCONT)
                assert process.wait() == 0
            finally:
                process.kill()

    def start_node(self, name=None, run_options=()):
        """Starts a node that the administrator has not recorded yet."""
        node = Node(self, name or f"n{len(self.nodes) + 1}", run_options)
        self.nodes.append(node)
        return node.start()

    def add_node(self, name=None, run_options=()):
        node = self.start_node(name, run_options)
        self.hermes("node", "add", node.name, node.address, node.token, *self.unlock)
        return node

    def add_admin(self, name):
        """Returns the new admin's folder, which has the same passphrase as the first."""
        home, node = self.folder / name, self.nodes[0]
        token = self.hermes(
            "init", "--join", self.token, *(self.unlock or ["--no-passphrase"]), home=home
        ).stdout.strip()
        self.hermes("admin", "add", name, token, *self.unlock)
        self.hermes("node", "add", node.name, node.address, node.token, *self.unlock, home=home)
        return home

    def new_key(self, name="web", bits=2048):
        """Makes an ordinary private key with OpenSSL, and returns its path."""
        path = self.folder / f"{name}.original.pem"
        run("openssl", "genpkey", "-algorithm", "RSA", "-pkeyopt", f"rsa_keygen_bits:{bits}", "-out", path)
        return path

    def split(self, key, name="web", threshold=2, *options):
        """Splits the private key in a file. A threshold of None is additive mode."""
        mode = ["--additive"] if threshold is None else ["--threshold", threshold]
        return self.hermes("split", key, "--name", name, *mode, *options)

    def grant(self, key="web", client="www", *options):
        """Returns the path of the client's key file. It may sign anything, unless the options say otherwise."""
        return self.plain_grant(key, client, *(() if "--allow" in options else ("--allow", "sign")), *options)

    def plain_grant(self, key="web", client="www", *options):
        """The same, with the defaults of `hermes grant` itself."""
        path = self.folder / f"{key}.{client}.key"
        self.hermes("grant", key, client, "--out", path, *options)
        return path

    def status(self, **options):
        return json.loads(self.hermes("status", "--json", **options).stdout)

    def problems(self):
        """What `hermes status` finds wrong, a line each."""
        return "".join(f"{problem['severity']}: {problem['message']}\n" for problem in self.status()["problems"])

    def key_status(self, name="web"):
        return next(key for key in self.status()["keys"] if key["name"] == name)

    def wait_for_holders(self, names, key="web", timeout=60):
        wanted = sorted(names)
        wait_until(lambda: sorted(self.key_status(key)["holders"]) == wanted, f"{wanted} to hold {key}", timeout)

    def requested_key(self, *signer):
        """The public key in a request that the nodes sign and OpenSSL verifies. `signer` is a key file, or --name."""
        request = self.hermes("csr", *signer, "--domain", "example.org").stdout
        result = run("openssl", "req", "-verify", "-noout", "-pubkey", input=request)
        assert "verify OK" in result.stderr + result.stdout
        return result.stdout[result.stdout.index("-----") :]

    def openssl_environment(self, deadline=None):
        """The environment in which OpenSSL programs load the provider."""
        config = self.folder / (f"openssl-{deadline}.cnf" if deadline else "openssl.cnf")
        if not config.exists():
            config.write_text(self.hermes("config", "openssl", *(["--deadline", deadline] if deadline else [])).stdout)
        return {**os.environ, "OPENSSL_CONF": str(config)}

    def signature(self, key, message=b"message"):
        """What OpenSSL makes of a message with a key file or an ordinary key, or None if it cannot sign."""
        command = ("openssl", "dgst", "-sha256", "-sign", key)
        result = run(*command, input=message, text=False, check=False, env=self.openssl_environment(PATIENT))
        return result.stdout if result.returncode == 0 else None
