"""A server with many certbot sites, as its administrator has it before Hermes. HERMES_SITES says how many."""

import contextlib
import functools
import itertools
import json
import os
import smtplib
import socket
import time

from cryptography import x509
from deploy.deployment import PEBBLE, START_PEBBLE, Deployment
from support import tls
from support.machines import USER
from support.processes import wait_until

APACHE, NGINX, HAPROXY = "127.0.0.1", "127.0.0.2", "127.0.0.3"
LIVE = "/etc/letsencrypt/live"
PATIENCE_SECONDS = 120

# Besides the sites there are a wildcard, a mail server, and an RSA certificate beside the first site's ECDSA one.
SITES = [f"site{number}.example.org" for number in range(int(os.environ.get("HERMES_SITES", 2)))]
ADDRESSES = dict(zip(SITES, itertools.cycle([APACHE, NGINX])))
WILD, MAIL, TWIN = "wild.example.org", "mail.example.org", "site0-rsa"
CERTIFICATES = [*SITES, WILD, MAIL, TWIN]

DNS = 'curl -sf http://127.0.0.1:8055/{} -d "{}"'
CLEAR_TXT = DNS.format("clear-txt", r"{\"host\": \"_acme-challenge.$CERTBOT_DOMAIN.\"}")
SET_TXT = DNS.format("set-txt", r"{\"host\": \"_acme-challenge.$CERTBOT_DOMAIN.\", \"value\": \"$CERTBOT_VALIDATION\"}")

APACHE_PLAIN = "<VirtualHost *:80>\n ServerName {name}\n DocumentRoot /var/www/{name}\n</VirtualHost>\n"
APACHE_SITE = "<VirtualHost *:443>\n ServerName {name}\n SSLEngine on\n{keys}</VirtualHost>\n"
APACHE_KEY = f" SSLCertificateFile {LIVE}/{{0}}/fullchain.pem\n SSLCertificateKeyFile {LIVE}/{{0}}/privkey.pem\n"
NGINX_PLAIN = f"server {{{{ listen {NGINX}:80; server_name {{name}}; root /var/www/{{name}}; }}}}\n"
NGINX_SITE = f"""server {{{{
    listen {NGINX}:443 ssl;
    server_name {{name}};
    ssl_ciphers ECDHE+ECDSA;
    ssl_certificate {LIVE}/{{lineage}}/fullchain.pem;
    ssl_certificate_key {LIVE}/{{lineage}}/privkey.pem;
}}}}
"""

OTHER_SERVERS = f"""
ln -s {LIVE}/{WILD}/fullchain.pem /etc/haproxy/wild.pem
ln -s {LIVE}/{WILD}/privkey.pem /etc/haproxy/wild.pem.key
printf '%s\\n' 'frontend wild' '    bind {HAPROXY}:443 ssl crt /etc/haproxy/wild.pem' >>/etc/haproxy/haproxy.cfg
mkdir -p /run/haproxy
mkdir /srv; ln -s {LIVE} /srv/tls
postconf -e smtpd_tls_cert_file=/srv/tls/{MAIL}/fullchain.pem smtpd_tls_key_file=/srv/tls/{MAIL}/privkey.pem
printf '%s\\n' 'ssl_cert = <{LIVE}/{MAIL}/fullchain.pem' 'ssl_key = <{LIVE}/{MAIL}/privkey.pem' >/etc/dovecot/local.conf
a2enmod ssl
systemctl restart apache2 nginx haproxy postfix dovecot
"""


class Hosting(Deployment):
    def prepare_sites(self):
        www = self["www"]
        on_apache = [name for name in SITES if ADDRESSES[name] == APACHE]
        on_nginx = [name for name in SITES if ADDRESSES[name] == NGINX]
        www.write("/etc/apache2/ports.conf", f"Listen {APACHE}:80\nListen {APACHE}:443\n")
        www.write("/etc/apache2/sites-enabled/plain.conf", "".join(APACHE_PLAIN.format(name=n) for n in on_apache))
        www.write("/etc/nginx/sites-enabled/default", "".join(NGINX_PLAIN.format(name=name) for name in on_nginx))
        www.write("/usr/local/bin/set-txt", f"#!/bin/sh\n{CLEAR_TXT}\n{SET_TXT}\n")
        www.write("/etc/pebble/pebble.json", json.dumps({"pebble": PEBBLE}))
        www.shell(f"""chmod +x /usr/local/bin/set-txt
            systemd-run --unit dns pebble-challtestsrv -dns01 127.0.0.1:8053 -management 127.0.0.1:8055 \
                -defaultIPv6 '' -http01 '' -https01 '' -tlsalpn01 ''
            {START_PEBBLE.format(reuse=0, options="-dnsserver 127.0.0.1:8053")}
            systemctl start apache2 nginx""")
        for name in on_nginx:
            www.shell(DNS.format("add-a", rf"{{\"host\": \"{name}.\", \"addresses\": [\"{NGINX}\"]}}"))
        self.trusted.write_text(www.read("/etc/pebble/root.crt"))

        for name in SITES:
            www.run("mkdir", f"/var/www/{name}")
            self.certbot(f"--webroot -w /var/www/{name} -d {name}")
        self.certbot(f"--webroot -w /var/www/{SITES[0]} -d {SITES[0]} --cert-name {TWIN} --key-type rsa")
        self.certbot(f"--manual --preferred-challenges dns --manual-auth-hook set-txt -d '*.{WILD}'")
        self.certbot(f"--webroot -w /var/www/html -d {MAIL} --deploy-hook 'echo $RENEWED_LINEAGE >>/run/deployed'")

        keys = {name: APACHE_KEY.format(name) for name in on_apache}
        keys[SITES[0]] += APACHE_KEY.format(TWIN)
        www.write(
            "/etc/apache2/sites-enabled/tls.conf", "".join(APACHE_SITE.format(name=n, keys=keys[n]) for n in keys)
        )
        lineages = {name: name for name in on_nginx} | {f"shop.{WILD}": WILD}
        blocks = (NGINX_SITE.format(name=name, lineage=lineage) for name, lineage in lineages.items())
        www.write("/etc/nginx/sites-enabled/tls", "".join(blocks))
        www.shell(OTHER_SERVERS)

    def certbot(self, options):
        self["www"].shell(f"certbot certonly -n --agree-tos --register-unsafely-without-email {options}")

    def prepare_for_ansible(self, *names):
        """No machine reaches Debian's archive, and each has what the playbook asks it for."""
        for machine in self.boot(*names):
            machine.shell("rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*")
        self["admin"].write(".ansible.cfg", "[defaults]\nnocolor = true\npipelining = true\n", USER)

    def handshake(self, address, port, name, version=None, ciphers=None) -> x509.Certificate:
        """Raises unless the server shows a valid certificate for the name."""
        with self["www"].host.inside(), contextlib.ExitStack() as stack:
            if port == 25:
                smtp = stack.enter_context(contextlib.closing(smtplib.SMTP(address, port, "localhost", tls.TIMEOUT)))
                assert smtp.docmd("STARTTLS")[0] == 220
                plain = smtp.sock
            else:
                plain = stack.enter_context(socket.create_connection((address, port), tls.TIMEOUT))
            with tls.context(self.trusted, version, ciphers).wrap_socket(plain, server_hostname=name) as secure:
                return x509.load_der_x509_certificate(secure.getpeercert(binary_form=True))

    def doors(self) -> list[tuple[str, tuple]]:
        """Each certificate, with each way to be shown it."""
        return [
            *(
                (name, (ADDRESSES[name], 443, name, None if n % 3 else tls.TLS12, "ECDSA"))
                for n, name in enumerate(SITES)
            ),
            (TWIN, (APACHE, 443, SITES[0], tls.TLS12, "ECDHE+aRSA")),
            *((WILD, (address, 443, f"shop.{WILD}")) for address in (NGINX, HAPROXY)),
            *((MAIL, (APACHE, port, MAIL)) for port in (25, 993)),
        ]

    def served(self, names=CERTIFICATES) -> dict[str, x509.Certificate]:
        """Waits until every server shows the certificates that the links in live/ name."""

        def shows(door, certificate):
            with contextlib.suppress(OSError):  # it is starting, or a worker from before its reload has answered
                return self.handshake(*door) == certificate

        texts = self["www"].run("tail", "-vn+1", *(f"{LIVE}/{name}/cert.pem" for name in CERTIFICATES)).stdout
        on_disk = dict(
            zip(CERTIFICATES, map(x509.load_pem_x509_certificate, texts.encode().split(b"==> ")[1:]), strict=True)
        )
        for name, door in self.doors():
            if name in names:
                wait_until(functools.partial(shows, door, on_disk[name]), f"{name} at {door}", PATIENCE_SECONDS)
        return on_disk

    def split(self) -> dict[str, str]:
        """The certificates that are on split keys, each with its key's name."""
        links = self["www"].run("find", LIVE, "-name", "privkey.pem", "-lname", "/etc/hermes/*", "-printf", "%h %l\n")
        pairs = (line.split() for line in links.stdout.splitlines())
        return {os.path.basename(folder): os.path.basename(key).removesuffix(".key") for folder, key in pairs}

    @contextlib.contextmanager
    def load(self, only=None):
        """Visits every door in turn, or those of one certificate, until after the block. No handshake may fail."""
        chosen = [door for name, door in self.doors() if only in (None, name)]
        doors = itertools.cycle(chosen)

        def visit():
            door = next(doors)
            try:
                self.handshake(*door)
            except Exception as error:
                raise AssertionError(f"{door}: {error!r}") from None
            time.sleep(0.1 if only else 0.03)

        with tls.Load(visit, threads=1) as load:
            wait_until(lambda: load.succeeded or load.failures, "a visit")
            yield
            so_far = load.succeeded
            wait_until(lambda: load.succeeded > so_far + len(chosen) or load.failures, "more visits")
        print(f"{load.succeeded} handshakes, and {len(load.failures)} that failed")
        assert not load.failures, (load.failures, self["www"].journal())

    def adopt(self, words="", check=True):
        start = time.monotonic()
        done = self.admin(f"hermes adopt www {words}", check=check, timeout=900)
        print(f"$ hermes adopt www {words}\n{done.stdout}That took {time.monotonic() - start:.0f} s.\n")
        return done

    def configuration(self) -> str:
        """Every file of certbot's, Hermes's and the servers', with its owner, mode and contents."""
        folders = " ".join(
            f"/etc/{name}" for name in ("letsencrypt", "hermes", "apache2", "nginx", "haproxy", "postfix", "dovecot")
        )
        script = f"find {folders} -printf '%p %u %g %m %l\\n' | sort; find {folders} -type f -exec md5sum {{}} + | sort"
        return self["www"].run("sh", "-ec", script).stdout
