"""Debian's programs with the module, set up from what `hermes config` prints."""

import contextlib
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from support import debs, tls
from support.netns import Namespace
from support.pkcs11 import Token
from support.processes import Daemon, free_port, run
from support.site import Site

HERE = Path(__file__).parent


class Host:
    """A folder with one key file that may sign, in which programs run."""

    def __init__(self, token, kind, folder):
        self.token, self.kind, self.folder, self.port = token, kind, folder, free_port()
        self.key, self.chain = folder / "example.org.key", folder / "example.org.crt"
        self.use_grant("sign")
        self.wrapper, self.environment = [], token.environment(self.key)

    def use_grant(self, grant):
        label = "p256" if (self.kind, grant) == ("p256", "sign") else f"{self.kind}.{grant}"
        shutil.copy(self.token.folder / f"{label}.key", self.key)

    def certify(self):
        self.root = self.token.issue_chain(self.kind, self.folder, self.chain)

    def snippet(self, program):
        return self.token.config(program, self.key)

    def unpack(self, *packages):
        tree = debs.unpacked(*packages)
        self.environment["LD_LIBRARY_PATH"] = debs.library_path(tree)
        return tree

    def run(self, *command, **options):
        return run(*self.wrapper, *command, **{"input": "", "cwd": self.folder, "env": self.environment, **options})

    def daemon(self, *command, listens=True):
        log = self.folder / f"{Path(command[0]).name}.log"
        return Daemon([*self.wrapper, *command], log, listens and self.port, cwd=self.folder, env=self.environment)

    def echo(self):
        """The client trusts only the root, so the server must send the issuer too."""
        for version in (tls.TLS12, tls.TLS13):
            with tls.connect(self.port, tls.context(self.root, version)) as connection:
                connection.sendall(b"ping\n")
                assert connection.makefile("rb").read(5) == b"ping\n"

    def serves(self, *command, only_tls_is_enough=False):
        with self.daemon(*command):
            self.token.whole_and_with_a_node_down(self.echo)
        self.use_grant("tls")
        with self.daemon(*command) as server:
            if only_tls_is_enough:
                self.echo()
            else:
                with pytest.raises(OSError):
                    self.echo()
                server.wait_for_log("The program hands over only a digest")
                assert "--allow sign'" in server.output()


@pytest.fixture(params=["rsa", "p256"])
def host(request, token, tmp_path):
    return Host(token, request.param, tmp_path)


def comment(snippet, start):
    """The rest of the snippet's line that shows a command or a setting."""
    return re.search(rf"(?m)^#   ({re.escape(start)}.*)", snippet)[1]


def test_pkcs11_tool(host, token):
    tool = [host.unpack("opensc", "opensc-pkcs11") / "usr/bin/pkcs11-tool", "--module", token.module]
    (host.folder / "message").write_text("text")

    def check():
        for keys in (host.key, token.folder / f"{host.kind}.key"):
            result = host.run(*tool, "--test", "--login", "--pin", "any", env={**host.environment, "HERMES_KEYS": keys})
            assert "No errors" in result.stdout + result.stderr
            assert host.kind != "rsa" or "SHA256-RSA-PKCS: OK" in result.stdout
        assert host.kind != "rsa" or "RSA-PKCS-OAEP" in result.stdout

        # --test signs only with RSA.
        mechanism = {"rsa": "SHA256-RSA-PKCS", "p256": "ECDSA-SHA256"}[host.kind]
        host.run(*tool, "--sign", "-m", mechanism, "-f", "openssl", "-i", "message", "-o", "signature")
        host.run("openssl", "dgst", "-prverify", token.sites[host.kind].original, "-signature", "signature", "message")

    token.whole_and_with_a_node_down(check)


@pytest.mark.root
def test_gnutls(prefix, tmp_path):
    """gnutls-serv listens on every address, so it and its cluster get a network of their own."""
    with contextlib.closing(Namespace("net")) as network, network.inside():
        run("ip", "link", "set", "lo", "up")
        with Site(prefix, tmp_path / "site") as site:
            token = Token(site)
            for kind in token.sites:
                (tmp_path / kind).mkdir()
                use_gnutls(Host(token, kind, tmp_path / kind), token)


def use_gnutls(host, token):
    host.certify()
    snippet = host.snippet("gnutls")
    uri = comment(snippet, "pkcs11:")
    (host.folder / "modules").mkdir()
    (host.folder / "modules/hermes.module").write_text(snippet)
    register = 'mount --bind modules /usr/share/p11-kit/modules; exec "$@"'
    host.wrapper = ["unshare", "--mount", "sh", "-ec", register, "sh"]

    listing = host.run("p11tool", "--list-all", "pkcs11:token=Hermes").stdout
    assert re.findall(r"object=(.*)", listing) == [
        *(f"example.org;type={kind}" for kind in ("private", "public", "cert")),
        "chain%2Fissuer;type=cert",
    ]
    token.whole_and_with_a_node_down(lambda: host.run("p11tool", "--test-sign", uri))

    host.serves("gnutls-serv", "--echo", "--port", host.port, "--x509keyfile", uri, "--x509certfile", host.chain)


@pytest.mark.root
def test_openssh(host, token):
    """One split key is the host's, and is also the authority that vouches for the user."""
    tree = host.unpack("openssh-client", "openssh-server")
    host.wrapper = debs.as_if_installed(tree, host.folder)
    with open(host.folder / "passwd", "a") as accounts:
        accounts.write("sshd:x:64200:64200::/:/usr/sbin/nologin\n")
    host.environment["PATH"] = f"{token.site.prefix}/bin:{os.environ['PATH']}"
    socket = host.folder / "agent"
    snippet = host.snippet("openssh").replace("/run/hermes-ssh-agent/socket", str(socket))
    host.environment.update(each.split("=") for each in comment(snippet, "Environment=").split("=", 1)[1].split())

    def unit(setting):
        return shlex.split(comment(snippet, f"{setting}=").split("=", 1)[1])

    host.run("sh", "-c", comment(snippet, "hermes pubkey"))
    (host.folder / "known").write_text(f"[127.0.0.1]:{host.port} {Path(f'{host.key}.pub').read_text()}")
    (host.folder / "allowed").write_text(Path(f"{host.key}.pub").read_text())
    host.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "KEY")
    (host.folder / "sshd_config").write_text(
        f"{snippet}ListenAddress 127.0.0.1:{host.port}\nTrustedUserCAKeys {host.key}.pub\n"
        "PidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {host.folder}/allowed\nAuthenticationMethods publickey\nForceCommand echo welcome\n"
    )
    settings = ["StrictHostKeyChecking yes", "UserKnownHostsFile known", "IdentityAgent none", "BatchMode yes"]
    ssh = ["ssh", "-F", "none", "-p", host.port, *(f"-o{each}" for each in settings), "root@127.0.0.1"]

    def log_in():
        (host.folder / "KEY-cert.pub").unlink(missing_ok=True)
        assert "Permission denied" in host.run(*ssh, "-i", "KEY", check=False).stderr
        host.run("sh", "-c", comment(snippet, f"HERMES_KEYS={host.key} ssh-keygen").replace("NAME", "root"))
        assert host.run(*ssh, "-i", "KEY").stdout == "welcome\n"
        assert host.run(*ssh, "-I", token.module, "-oIdentityFile none").stdout == "welcome\n"

    with host.daemon(*unit("ExecStart"), listens=False):
        host.run(*unit("ExecStartPost"))
        with host.daemon("sh", "-c", "mkdir /run/sshd; exec /usr/sbin/sshd -D -e -f $PWD/sshd_config"):
            token.whole_and_with_a_node_down(log_in)


@pytest.fixture(scope="module")
def java_classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("java")
    run("/usr/bin/javac", "-J-XX:TieredStopAtLevel=1", "-d", folder, HERE / "Server.java")
    return folder


@pytest.mark.slow
def test_java(host, java_classes):
    host.certify()
    snippet = host.snippet("java").replace("/etc/hermes", str(host.folder))
    (host.folder / "java.cfg").write_text(snippet)
    (host.folder / "java.security").write_text(comment(snippet, "security.provider"))
    options = [*re.findall(r" (-D\S+)", snippet), "-XX:TieredStopAtLevel=1", "-cp", java_classes]
    host.serves("/usr/bin/java", *options, "Server", host.port, only_tls_is_enough=host.kind == "p256")


@pytest.fixture(scope="module")
def go_server(tmp_path_factory):
    program = tmp_path_factory.mktemp("go") / "server"
    run("/usr/bin/go", "build", "-o", program, cwd=HERE / "go", env={**os.environ, "GOROOT": ""})
    return program


@pytest.mark.slow
def test_go(host, token, go_server):
    host.certify()
    host.serves(go_server, token.module, "example.org", host.chain, f"127.0.0.1:{host.port}")
