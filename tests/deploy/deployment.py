"""The machines of the set-up guide, as a reader has them before the first step."""

import contextlib
import datetime
import itertools
import json
import re
import ssl
import time
import urllib.parse
from http.client import HTTPConnection

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support import tls
from support.machines import USER, Machines
from support.processes import wait_until

from deploy import manual

NAMES = ["example.org", "www.example.org", *(f"site{number}.example.org" for number in range(28))]
RULES = "/usr/share/hermes/prometheus/alerts.yml"

PEBBLE = {
    "listenAddress": "127.0.0.1:14000",
    "managementListenAddress": "127.0.0.1:15000",
    "certificate": "/etc/pebble/tls.crt",
    "privateKey": "/etc/pebble/tls.key",
    "httpPort": 80,
    "tlsPort": 443,
    "certificateValidityPeriod": 90 * 86400,
}

# Pebble stands in for Let's Encrypt, on the web server's loopback, and checks each challenge.
START_PEBBLE = """
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost \
    -addext subjectAltName=DNS:localhost -keyout /etc/pebble/tls.key -out /etc/pebble/tls.crt
systemd-run --unit pebble -E PEBBLE_VA_NOSLEEP=1 -E PEBBLE_WFE_NONCEREJECT=0 -E PEBBLE_AUTHZREUSE={reuse} \
    pebble -config /etc/pebble/pebble.json {options}
cat /etc/pebble/tls.crt >>/etc/ssl/certs/ca-certificates.crt
echo 'server = https://localhost:14000/dir' >>/etc/letsencrypt/cli.ini
echo 'CA=https://localhost:14000/dir' >/etc/dehydrated/conf.d/pebble.sh
until curl -sf https://localhost:15000/roots/0 >/etc/pebble/root.crt; do sleep 0.1; done
"""

START_CA = f"""
{START_PEBBLE.format(reuse=100, options="")}
systemctl enable --now apache2
certbot certonly --non-interactive --agree-tos --register-unsafely-without-email --key-type rsa \
    --webroot --webroot-path /var/www/html --domains {",".join(NAMES)}
"""

VIRTUAL_HOST = """
<VirtualHost *:443>
    ServerName {0}
    Redirect / https://{0}/home
    SSLEngine on
    SSLCertificateFile /etc/letsencrypt/live/example.org/fullchain.pem
    SSLCertificateKeyFile /etc/letsencrypt/live/example.org/privkey.pem
</VirtualHost>
"""


class Deployment(Machines):
    def __init__(self, folder, image, packages):
        names = ["n1", "n2", "n3", "n4", "n5", "www", "admin", "monitor"]
        super().__init__(folder, image, names, aliases=f"127.0.0.1 {' '.join(NAMES)}")
        self.packages, self.trusted = packages, folder / "root.crt"

    def prepare_admin(self):
        self["admin"].upload(self.packages.values(), f"/home/{USER}", USER)
        self["admin"].run("install", "-d", "-o", USER, "/media/safe")

    def prepare_site(self):
        """Apache serves NAMES, with an ordinary key that certbot made."""
        www = self["www"]
        www.write("/etc/pebble/pebble.json", json.dumps({"pebble": PEBBLE}))
        www.shell(START_CA)
        www.write("/etc/apache2/sites-available/sites.conf", "".join(map(VIRTUAL_HOST.format, NAMES)))
        www.shell("a2enmod ssl; a2ensite sites; systemctl restart apache2")
        self.trusted.write_text(www.read("/etc/pebble/root.crt"))

    def boot(self, *names):
        return [self[name] for name in names]

    def run_block(self, block) -> str:
        return self[block.machine].shell(block.script, block.user, timeout=600).stdout

    def follow(self, page, *headings) -> str:
        return "".join(self.run_block(block) for heading in headings for block in manual.section(page, heading))

    def admin(self, script, **options):
        return self["admin"].shell(script, USER, **options)

    def status(self):
        return json.loads(self["admin"].run("hermes", "status", "--json", user=USER, check=False).stdout)

    def key(self, name="web"):
        return next(key for key in self.status()["keys"] if key["name"] == name)

    def wait_until_whole(self):
        wait_until(lambda: self.status()["state"] == "ok", "hermes status to be content", 60)

    def connect(self, name=NAMES[0], port=443, version=None) -> ssl.SSLSocket:
        """A verified handshake with www from its own loopback."""
        with self["www"].host.inside():
            return tls.connect(port, tls.context(self.trusted, version), name)

    def visit(self, name=NAMES[0], version=None) -> x509.Certificate:
        """Raises unless that very virtual host answers. Returns its certificate."""
        with self.connect(name, version=version) as connection:
            certificate = x509.load_der_x509_certificate(connection.getpeercert(binary_form=True))
            connection.sendall(f"GET / HTTP/1.0\r\nHost: {name}\r\n\r\n".encode())
            assert f"Location: https://{name}/home".encode() in connection.makefile("rb").read()
        return certificate

    def serves(self) -> bool:
        with contextlib.suppress(OSError):
            return bool(self.visit())
        return False

    def visit_all(self):
        for name, version in zip(NAMES, itertools.cycle([tls.TLS13, tls.TLS12])):
            self.visit(name, version)

    @contextlib.contextmanager
    def visitors(self):
        """Visits the sites in turn, before, during and after the block. No visit may fail."""
        names = itertools.cycle(NAMES)

        def visit():
            self.visit(next(names))
            time.sleep(0.05)

        with tls.Load(visit, threads=1) as load:
            wait_until(lambda: load.succeeded or load.failures, "a visit")
            yield
            so_far = load.succeeded
            wait_until(lambda: load.succeeded > so_far + 3 or load.failures, "more visits")
        assert not load.failures, (load.failures, self["www"].run("tail", "/var/log/apache2/error.log").stdout)

    def certificate(self) -> x509.Certificate:
        return x509.load_pem_x509_certificate(self["www"].read("/etc/hermes/server.crt").encode())

    def age_certificate(self, days_left):
        """Puts in place one like the server's certificate, but with so many of its 90 days left."""
        old = self.certificate()
        end = datetime.datetime.now(datetime.UTC) + datetime.timedelta(days=days_left)
        start = end - datetime.timedelta(days=90)
        builder = x509.CertificateBuilder(old.issuer, old.subject, old.public_key(), 1, start, end)
        aged = builder.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256())
        self["www"].write("/etc/hermes/server.crt", aged.public_bytes(serialization.Encoding.PEM))

    def hurry_prometheus(self):
        """The shipped rules, with each minute cut to a quarter of a second, and scrapes to match."""
        monitor = self["monitor"]
        monitor.write(RULES, re.sub(r"\b(\d+)m\b", lambda found: f"{int(found[1]) * 250}ms", monitor.read(RULES)))
        configuration = re.sub(
            r"(?m)^(  \w+_interval:) +15s", r"\1 500ms", monitor.read("/etc/prometheus/prometheus.yml")
        )
        monitor.write("/etc/prometheus/prometheus.yml", configuration)

    def prometheus(self, path):
        with self["monitor"].host.inside(), contextlib.closing(HTTPConnection("127.0.0.1", 9090, timeout=30)) as api:
            api.request("GET", f"/api/v1/{path}")
            return json.load(api.getresponse())["data"]

    def query(self, expression) -> list:
        with contextlib.suppress(OSError, ValueError):  # it is starting
            return self.prometheus(f"query?query={urllib.parse.quote(expression)}")["result"]
        return []

    def wait_for_alerts(self, *wanted):
        """Waits until Prometheus sees the cluster, and these alerts fire, and no others fire or are pending."""
        seen = None

        def as_wanted():
            nonlocal seen
            time.sleep(0.1)
            if not self.query("key:sharesd_spare_nodes:sum"):
                return False
            seen = {(alert["labels"]["alertname"], alert["state"]) for alert in self.prometheus("alerts")["alerts"]}
            return seen == {(f"Hermes{name}", "firing") for name in wanted}

        try:
            wait_until(as_wanted, f"the alerts {wanted}", 60)
        except AssertionError as error:
            raise AssertionError(f"{error}; saw {seen}") from None
