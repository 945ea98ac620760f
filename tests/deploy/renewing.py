"""A server that renews, with the real certbot, dehydrated and Pebble, in namespaces rather than a container.

Its network is a loopback and nothing else, so no mistake can reach a real CA. /etc, /usr and /var are overlays."""

import contextlib
import fcntl
import http.server
import json
import shutil
import tempfile
import threading
from pathlib import Path

from cryptography import x509
from support import debs
from support.netns import Namespace
from support.paths import SOURCE
from support.processes import Daemon, accepts, run, wait_until
from support.site import KEYS

DIRECTORY = "https://localhost:14000/dir"

# It has none of this machine's proxies or trusted roots.
ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "LANG": "C.UTF-8"}

# certbot brings the modules that our own program needs.
CLIENTS = ("certbot", "python3-certbot-nginx", "nginx", "dehydrated", "curl", "iproute2")

MOUNT = """
overlay() {
    mkdir -p "$1/changes$2" "$1/work$2"
    mount -t overlay overlay -o "lowerdir=$3$2,upperdir=$1/changes$2,workdir=$1/work$2" "$2"
}
mount -t tmpfs tmpfs "$1"
overlay "$1" /usr "$2/usr:"
overlay "$1" /etc "$2/etc:"
overlay "$1" /var
mount -t tmpfs tmpfs /run
ip link set lo up
mkdir -p /usr/libexec/hermes /var/lib/dehydrated/acme-challenges
cp -r "$3/renew" "$3/reload" "$3/probe" "$3/renewal" /usr/libexec/hermes
cp "$4/bin/hermes" /usr/local/bin
"""

# There is no systemd in here. Only apache2 is said to run.
SYSTEMCTL = """#!/bin/sh
case "$*" in
"--quiet is-active apache2") ;;
reload*) echo "$*" >>/run/events; test ! -e /run/reload-fails ;;
*) exit 3 ;;
esac
"""


def cached(name, fill) -> Path:
    """A tree of the packages that `fill` downloads into the folder that it is given."""
    tree = debs.CACHE / name
    debs.CACHE.mkdir(parents=True, exist_ok=True)
    with open(f"{tree}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not tree.exists():
            with tempfile.TemporaryDirectory(dir=debs.CACHE) as scratch:
                fill(Path(scratch))
                for archive in Path(scratch).glob("*.deb"):
                    run("dpkg-deb", "--extract", archive, f"{scratch}/tree")
                Path(scratch, "tree").rename(tree)
    return tree


def pebble_with_ari() -> Path:
    """Debian 13's, which needs nothing that Debian 12 lacks. Debian 12's own has no ARI."""

    def download(folder):
        labels = ("Origin: Debian", "Label: Debian")
        mirror = run("apt-get", "indextargets", "--format", "$(REPO_URI)", *labels).stdout.split()[0]
        keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
        (folder / "sources.list").write_text(f"deb [signed-by={keyring} target=Packages] {mirror} trixie main\n")
        (folder / "lists/partial").mkdir(parents=True)
        places = {"Etc::SourceList": "sources.list", "Etc::SourceParts": "none", "State::Lists": "lists", "Cache": ""}
        apart = [f"-oDir::{name}={folder / place}" for name, place in places.items()]
        run("apt-get", *apart, "update")
        run("apt-get", *apart, "download", "pebble", cwd=folder)

    return cached("pebble-trixie", download) / "usr/bin"


def clients() -> Path:
    """With all that they need and this machine lacks."""

    def download(folder):
        plan = run("apt-get", "install", "--simulate", "--reinstall", "--no-install-recommends", *CLIENTS)
        needed = [line.split()[1] for line in plan.stdout.splitlines() if line.startswith("Inst ")]
        run("apt-get", "download", *needed, cwd=folder)

    return cached("acme-clients", download)


class Web(http.server.BaseHTTPRequestHandler):
    """Serves /var/www/HOST, and what the test has put in `pages`: the start of a path, and its bytes."""

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        owner, host = self.server.owner, self.headers["Host"].split(":")[0]
        owner.asked.append(self.path)
        page = next((page for start, page in owner.pages.items() if self.path.startswith(start)), None)
        if page is None and (file := owner.path(f"/var/www/{host}{self.path}")).is_file():
            page = file.read_bytes()
        self.send_response(404 if page is None else 200)
        self.end_headers()
        self.wfile.write(page or b"")

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Renewer(contextlib.ExitStack):
    """`site` gives it the key files. Its nodes are out of reach from here."""

    def __init__(self, site, folder):
        super().__init__()
        self.site, self.folder, self.pages, self.asked = site, folder, {}, []

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self.space = stack.enter_context(contextlib.closing(Namespace("net", "mount")))
            (layers := self.folder / "layers").mkdir()
            self.shell(MOUNT, layers, clients(), SOURCE / "deploy/server", self.site.prefix)
            self.write("/usr/local/bin/systemctl", SYSTEMCTL, 0o755)
            stack.enter_context(self.serving(8080))
            self._port_80 = stack.enter_context(contextlib.ExitStack())
            self._port_80.enter_context(self.serving(80))
            self.push(stack.pop_all())
        return self

    def start_pebble(self):
        tls = {"certificate": f"{self.folder}/tls.crt", "privateKey": str(KEYS / "p256.pem")}
        subject = ("-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost")
        run("openssl", "req", "-x509", "-key", tls["privateKey"], *subject, "-out", tls["certificate"])
        self.write("/etc/ssl/certs/ca-certificates.crt", Path(tls["certificate"]).read_text())
        self.shell("ln -sf /etc/ssl/certs/ca-certificates.crt /usr/lib/ssl/cert.pem")
        ports = {"listenAddress": "127.0.0.1:14000", "managementListenAddress": "127.0.0.1:15000", "httpPort": 80}
        settings = {**tls, **ports, "certificateValidityPeriod": 90 * 86400}
        (self.folder / "pebble.json").write_text(json.dumps({"pebble": settings}))

        programs = pebble_with_ari()
        others = ("-http01=", "-https01=", "-tlsalpn01=", "-doh=", "-defaultIPv6=")
        names = [programs / "pebble-challtestsrv", "-dns01=127.0.0.1:8053", "-management=127.0.0.1:8055", *others]
        pebble = [programs / "pebble", "-config", self.folder / "pebble.json", "-dnsserver", "127.0.0.1:8053"]
        manners = {"VA_NOSLEEP": "1", "WFE_NONCEREJECT": "0", "AUTHZREUSE": "0", "ALTERNATE_ROOTS": "1"}
        environment = ENVIRONMENT | {f"PEBBLE_{name}": value for name, value in manners.items()}
        self.enter_context(Daemon(self.command(*names), self.folder / "dns.log"))
        self.enter_context(Daemon(self.command(*pebble), self.folder / "pebble.log", env=environment))
        with self.space.inside():
            wait_until(lambda: all(map(accepts, (8055, 14000, 15000))), "Pebble", 120)

    @contextlib.contextmanager
    def serving(self, port):
        with self.space.inside():
            server = http.server.ThreadingHTTPServer(("127.0.0.1", port), Web)
        server.owner = self
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        with server:
            try:
                yield server
            finally:
                server.shutdown()

    @contextlib.contextmanager
    def port_80_free(self):
        self._port_80.close()
        try:
            yield
        finally:
            self._port_80.enter_context(self.serving(80))

    def reset(self):
        """As the package leaves a server. certbot keeps its account."""
        self.shell("""rm -rf /etc/hermes /var/lib/hermes /run/* /etc/letsencrypt/renewal-hooks/*/* /var/www
                      mkdir -p /etc/hermes /var/www/html""")
        self.write("/etc/default/hermes", (SOURCE / "deploy/server/hermes").read_text())
        self.write("/etc/letsencrypt/cli.ini", "")
        self.write("/run/events", "")
        self.pages.clear()
        self.asked.clear()

    def path(self, name) -> Path:
        return Path(f"/proc/{self.space.pid}/root{name}")

    def write(self, name, text, mode=0o644):
        path = self.path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        path.chmod(mode)

    def command(self, *words) -> list:
        """Entering a mount namespace would leave the chroot that the tests may run in."""
        return [str(word) for word in self.space.command("--root", "--wd", *words)]

    def run(self, *words, **options):
        return run(*self.command(*words), env=ENVIRONMENT, **options)

    def shell(self, script, *arguments):
        return self.run("sh", "-ec", script, "sh", *arguments).stdout

    def add(self, name, *domains, key=None):
        """A key file and its request."""
        key = key or self.site
        shutil.copy(key.key, self.path(f"/etc/hermes/{name}.key"))
        self.write(f"/etc/hermes/{name}.csr", key.hermes("csr", "--name", key.name, "--domain", *domains).stdout)

    def renew(self, *words, code=0):
        result = self.run("/usr/libexec/hermes/renew", *words, check=False)
        assert result.returncode == code and "Traceback" not in result.stderr, result.stdout + result.stderr
        return result

    def certificate(self, name) -> x509.Certificate:
        return x509.load_pem_x509_certificate(self.path(f"/etc/hermes/{name}.crt").read_bytes())

    def events(self) -> list:
        """What hooks and reloads have noted since the last call."""
        lines = self.path("/run/events").read_text().splitlines()
        self.write("/run/events", "")
        return lines
