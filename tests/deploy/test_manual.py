"""Follows the manual's own commands, from the built packages, on machines that run systemd.

The tests share one deployment, since making it is most of the work. Each leaves it serving, and can run alone. The
runbooks name the guide's nodes, so those that replace nodes or the key come last.
"""

import hashlib
import re
import smtplib

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from deploy.deployment import NAMES, Deployment
from support import tls
from support.machines import USER
from support.processes import accepts, wait_until

from deploy import manual

pytestmark = [pytest.mark.root, pytest.mark.slow, pytest.mark.timeout(900)]

STEPS = ["Make a cluster", "Start the nodes", "Split the key", "Give the server its key file", "Get a certificate"]
STEPS += ["Switch Apache over", "Watch it"]
SYSTEM_OPENSSL_CONF = "/etc/ssl/openssl.cnf"
TIMERS = ["hermes-update.timer", "hermes-renew.timer"]


@pytest.fixture(scope="module")
def site(tmp_path_factory, image, packages):
    with Deployment(tmp_path_factory.mktemp("machines"), image, packages) as made:
        made.boot("n1", "n2", "n3", "monitor")
        made.prepare_admin()
        made.prepare_site()
        made.first_certificate, made.openssl_conf = made.visit(), made["www"].read(SYSTEM_OPENSSL_CONF)
        made.follow("setup.md", *STEPS)

        # They go by the time of day, and would reload Apache while a test has a forged certificate in place.
        www = made["www"]
        made.timers = [www.run("systemctl", ask, *TIMERS, check=False).stdout for ask in ("is-enabled", "is-active")]
        www.run("systemctl", "stop", *TIMERS)

        made.admin("hermes reshare web --refresh 1s")
        made.hurry_prometheus()
        made["monitor"].run("systemctl", "restart", "prometheus")
        yield made


def public_key(certificate) -> bytes:
    return certificate.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)


def renew(site, check=True):
    return site["www"].shell("systemctl reset-failed; systemctl start hermes-renew.service", check=check)


def wait_until_served(site, certificate):
    wait_until(lambda: site.visit() == certificate, "Apache to serve the new certificate")


def test_thirty_virtual_hosts_are_served_without_the_key(site):
    www = site["www"]
    site.visit_all()
    assert len(NAMES) == 30
    assert public_key(site.visit()) == public_key(site.first_certificate)
    assert www.run("ls", "/etc/letsencrypt/archive").stdout == ""
    assert www.read(SYSTEM_OPENSSL_CONF) == site.openssl_conf
    assert [grant["allow"] for grant in site.key()["grants"]] == [["tls"]]
    nodes, line = site.boot("n1", "n2", "n3"), f"event=tls key=web client=www from={www.address} result=ok"
    wait_until(lambda: sum(line in node.journal("sharesd", 1000) for node in nodes) >= 2, "audit lines")
    assert site.timers == ["enabled\n" * len(TIMERS), "active\n" * len(TIMERS)]
    site.wait_for_alerts()


def test_the_audit_log_says_who_used_and_changed_the_key(site):
    answer = site.follow("audit-log.md", "Who used or changed this key last Tuesday?").splitlines()
    assert answer.count(f"client=www from={site['www'].address}") == 1
    assert {line.split()[1] for line in answer if 'detail="www, signed by alice: tls"' in line} == {"n1", "n2", "n3"}


def test_the_audit_log_can_be_kept_in_files(site):
    n1 = site["n1"]

    def changes(name):
        return n1.run("grep", "-c", "event=policy", f"/var/log/sharesd/{name}", check=False).stdout

    site.follow("audit-log.md", "Keep the log for as long as you need")
    wait_until(lambda: changes("audit.log") == "0\n", "the file")
    site.admin("hermes grant web www --expires never")
    wait_until(lambda: changes("audit.log") == "1\n", "a line")
    n1.run("logrotate", "--force", "/etc/logrotate.d/sharesd")
    wait_until(lambda: changes("audit.log") == "0\n", "a new file")
    assert n1.shell("cat /var/log/sharesd/audit.log-*").stdout.count("event=policy") == 1
    n1.shell("sed -i /^audit/d /var/lib/sharesd/sharesd.conf; systemctl reload sharesd")


def test_each_machine_has_only_its_part(site):
    def parts(name):
        files = ["/usr/bin/sharesd", "/usr/bin/hermes", "/usr/share/hermes/drop-ins"]
        return site[name].run("ls", "-d", *files, check=False).stdout.split()

    assert parts("n1") == ["/usr/bin/sharesd"]
    assert parts("admin") == ["/usr/bin/hermes"]
    assert parts("www") == ["/usr/bin/hermes", "/usr/share/hermes/drop-ins"]


def test_certbot_renews_when_due_and_not_before(site):
    site["www"].shell(r"sed -i '1s/^/\xef\xbb\xbf/; s/$/\r/' /etc/default/hermes")  # as Notepad saves it
    site.age_certificate(days_left=31)
    early = site.certificate()
    renew(site)
    assert site.certificate() == early

    site.age_certificate(days_left=29)
    before = site.visit()
    with site.visitors():
        renew(site)
        assert site.certificate() != before
        wait_until_served(site, site.certificate())


def test_a_failed_renewal_changes_nothing_and_the_next_run_mends_it(site):
    www = site["www"]
    site.age_certificate(days_left=10)
    aged, files = site.certificate(), www.run("ls", "/etc/hermes").stdout
    www.shell(
        """cp /etc/default/hermes /tmp; echo 'CERTBOT_OPTIONS="--server https://localhost:1/"' >>/etc/default/hermes"""
    )
    assert renew(site, check=False).returncode != 0
    assert "server.crt stays as it is" in www.journal("hermes-renew")
    assert (site.certificate(), www.run("ls", "/etc/hermes").stdout) == (aged, files)

    # Another key's request fails by itself.
    www.shell("""cp /tmp/hermes /etc/default; cd /etc/hermes; cp -p server.key other.key
                 openssl req -new -key /etc/pebble/tls.key -subj /CN=example.org -out other.csr""")
    assert renew(site, check=False).returncode != 0
    assert "other.csr is no request for /etc/hermes/other.key" in www.journal("hermes-renew")
    www.shell("rm /etc/hermes/other.*")
    wait_until_served(site, site.certificate())


def test_dehydrated_renews_for_new_names(site):
    www = site["www"]
    www.shell("""cp -p /etc/default/hermes /etc/hermes/server.c?? /tmp
                 mkdir -p /var/www/html/.well-known/acme-challenge
                 echo WELLKNOWN=/var/www/html/.well-known/acme-challenge >>/etc/dehydrated/conf.d/pebble.sh
                 echo 127.0.0.1 shop.example.org >>/etc/hosts""")
    refused = www.run("hermes", "csr", "/etc/hermes/server.key", "--domain", "example.org", check=False)
    assert "'hermes csr --name web " in refused.stderr

    site.follow("renewal.md", "dehydrated", "Changing the names")
    assert "server.crt: renewed" in www.journal("hermes-renew")
    names = site.certificate().extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert sorted(name.value for name in names) == ["example.org", "shop.example.org", "www.example.org"]
    wait_until_served(site, site.certificate())

    www.shell("cp /tmp/hermes /etc/default; cp -p /tmp/server.c?? /etc/hermes; systemctl reload apache2")
    wait_until_served(site, site.certificate())


@pytest.mark.parametrize("server", ["nginx", "HAProxy"])
def test_another_web_server(site, server):
    www = site["www"]
    www.write("/etc/nginx/sites-enabled/default", "server { listen 443 ssl; include snippets/hermes.conf; }")
    www.shell("mkdir -p /run/haproxy; echo 'backend site' >>/etc/haproxy/haproxy.cfg" if server == "HAProxy" else ":")
    www.shell("systemctl stop apache2")
    try:
        site.follow("setup.md", server)
        site.connect().close()
        www.shell(f"systemctl reload {server.lower()}")
        site.connect().close()
        if server == "nginx":
            www.shell("/etc/init.d/nginx configtest")
    finally:
        www.shell(f"systemctl stop {server.lower()}; systemctl start apache2")


def test_the_mail_servers(site):
    www, context = site["www"], tls.context(site.trusted)
    site.follow("setup.md", "Postfix", "Dovecot")
    with www.host.inside():
        wait_until(lambda: accepts(25) and accepts(993), "the mail servers")
        with smtplib.SMTP("127.0.0.1", local_hostname="localhost", timeout=tls.TIMEOUT) as smtp:
            smtp.docmd("STARTTLS")
            context.wrap_socket(smtp.sock, server_hostname=NAMES[0]).close()
        with smtplib.SMTP("127.0.0.1", 25, "localhost", tls.TIMEOUT, ("127.0.0.2", 0)) as smtp:
            smtp.ehlo()
            smtp.mail("")
            wait_until(lambda: smtp.rcpt("root@localhost")[0] == 250, "the guard to let mail in clear pass")
    assert www.run("ps", "-o", "user=", "-C", "postfix-guard").stdout == "postfix\n"
    with site.connect(port=993) as imap:
        assert imap.recv(100).startswith(b"* OK")
    www.shell("systemctl stop postfix dovecot")


def test_the_node_is_confined_and_can_encrypt_its_folder(site):
    n1 = site["n1"]
    site.follow("encryption-at-rest.md", "Encryption at rest", "A credential that is bound to PCR 7")
    n1.shell("systemctl restart sharesd")
    wait_until(lambda: site.query('sharesd_storage_encrypted{instance="n1:9740"} == 1'), "encryption at rest")
    wait_until(lambda: len(site.query("sharesd_memory_locked == 1")) == 3, "locked memory on each node")

    pid = n1.run("systemctl", "show", "--value", "--property", "MainPID", "sharesd").stdout.strip()
    assert n1.run("ps", "-o", "user=", pid).stdout == "sharesd\n"
    assert {"CapEff:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"} <= set(
        n1.read(f"/proc/{pid}/status").splitlines()
    )
    n1.shell("systemctl reload sharesd")
    n1.shell("echo nonsense >>/var/lib/sharesd/sharesd.conf; if systemctl reload sharesd; then exit 1; fi")
    n1.shell(f"sed -i /nonsense/d /var/lib/sharesd/sharesd.conf; kill -0 {pid}")
    site.wait_until_whole()


def test_nagios_needs_no_passphrase(site):
    site.wait_until_whole()
    site.follow("monitoring.md", "Nagios and the like")
    assert "OK" in site["admin"].run("hermes", "status", "--check", "--home", "nagios", user=USER).stdout


def test_a_grant_that_will_expire_raises_an_alert(site):
    site.admin("hermes grant web www --expires 13d")
    site.wait_for_alerts("GrantExpiring")
    site.admin("hermes grant web www --expires never")
    site.wait_for_alerts()


def test_an_upgrade_fails_no_handshake(site):
    nodes = site.boot("n1", "n2", "n3")

    def pids():
        return {node.run("systemctl", "show", "-p", "MainPID,InvocationID", "sharesd").stdout for node in nodes}

    before = pids()
    site.admin("""dpkg-deb --raw-extract hermes-node_*.deb newer; rm hermes-node_*.deb
                  sed -i 's/^Version: .*/&+1/' newer/DEBIAN/control; dpkg-deb --root-owner-group -Znone -b newer .""")
    with site.visitors():
        site.follow("runbooks.md", "Upgrade")
    assert not before & pids()


def test_a_lost_admin_folder(site):
    site.admin("mv .hermes lost")
    site.follow("runbooks.md", "A lost admin folder")
    site.admin("hermes reshare web")
    assert "alice" not in [admin["name"] for admin in site.status()["admins"]]
    assert site.admin("hermes revoke web www --home lost", check=False).returncode == 1
    site.visit()


def test_the_nodes_come_back_from_a_power_cut(site):
    nodes = site.boot("n1", "n2", "n3")
    for node in nodes:
        node.power_off()
    site["www"].shell("systemctl restart apache2")
    assert not site.serves()
    for node in nodes:
        node.power_on()
    wait_until(site.serves, "the site")
    site.wait_until_whole()


def test_a_node_that_was_restored_gets_a_new_identity(site):
    n2 = site["n2"]
    site.wait_until_whole()
    n2.shell("systemctl stop sharesd; cp -a /var/lib/sharesd /root/snapshot; systemctl start sharesd")
    site.admin("hermes reshare web")
    n2.shell("systemctl stop sharesd; cp -a /root/snapshot/. /var/lib/sharesd; systemctl start sharesd")
    wait_until(lambda: site.query('ALERTS{alertname="HermesSeatLost",node="n2"}'), "the alert")
    with site.visitors():
        site.follow("runbooks.md", "A snapshot or a lost disk")
    site.wait_until_whole()
    site.wait_for_alerts()


def test_disaster(site):
    for node in site.boot("n2", "n3"):
        node.shell("systemctl disable --now sharesd; rm -r /var/lib/sharesd/*")
    assert not site.serves()
    wait_until(lambda: site.query('ALERTS{alertname="HermesKeyCannotSign",alertstate="firing"}'), "the alert")
    rebuild, forget = manual.section("runbooks.md", "Disaster")
    site.run_block(rebuild)
    site.visit_all()
    assert site.status()["state"] == "critical"
    site.run_block(forget)
    site.wait_until_whole()
    site.admin("hermes reshare web --refresh 1s")
    site.wait_for_alerts()


def test_the_root_key_and_the_backup_are_enough_when_all_else_is_lost(site):
    certificate = site.visit()
    for node in site.boot("n1", "n2", "n3"):
        node.shell("systemctl disable --now sharesd; rm -r /var/lib/sharesd/*")
    site.admin("rm -r .hermes *.token")
    assert not site.serves()
    site.follow("runbooks.md", "All nodes are lost")
    wait_until(site.serves, "the site")
    site.visit_all()
    assert site.visit() == certificate
    site.wait_until_whole()
    site.admin("hermes reshare web --refresh 1s")
    site.wait_for_alerts()


def test_a_dead_node_is_replaced(site):
    site.boot("n4")
    key_file = site["www"].read("/etc/hermes/server.key")
    replace, forget = manual.section("runbooks.md", "A dead VM")
    with site.visitors():
        site["n2"].host.unplug()
        site["n2"].power_off()
        site.wait_for_alerts("NodeDown", "NoSpareNode", "RefreshStalled")
        site.run_block(replace)
        site.wait_for_alerts()
    key = site.key()
    assert (sorted(key["holders"]), key["unerased"]) == (["n1", "n3", "n4"], ["n2"])
    assert site["www"].read("/etc/hermes/server.key") != key_file
    assert "Reloading apache2" in site["www"].journal("hermes-update")
    site.run_block(forget)
    site.wait_until_whole()


def test_a_suspect_node_is_evicted(site):
    site.boot("n5")
    with site.visitors():
        site.follow("runbooks.md", "A suspect VM")
        site.wait_for_alerts()
    holders = site.key()["holders"]
    assert "n5" in holders and "n3" not in holders
    metrics = site["n3"].run("curl", "-sf", "http://127.0.0.1:9740/metrics").stdout
    assert not re.search(r"(?m)^sharesd_key_share_held.* 1$", metrics)

    # The last of the first nodes can go too: the newcomers sign alone.
    site["n1"].shell("systemctl stop sharesd")
    site.visit_all()
    site["n1"].shell("systemctl start sharesd")
    site.wait_until_whole()


def test_a_stolen_key_file_is_revoked(site):
    def theft():
        """What the nodes make of an attempt with the stolen file."""
        site.admin("chmod 600 stolen.key; hermes doctor stolen.key", check=False)
        attempts = rf"client=www from={site['admin'].address}(?::\d+)? result=(\w+)"
        return re.findall(attempts, site["n1"].journal("sharesd", 1000))[-1:]

    site["admin"].write("stolen.key", site["www"].read("/etc/hermes/server.key"), USER)
    wait_until(lambda: theft() == ["ok"], "the thief to sign")
    reissue, _, install = manual.section("runbooks.md", "A stolen key file")
    site.run_block(reissue)
    wait_until(lambda: not site.serves() and site.query("ALERTS{alertname='HermesDenials'}"), "the alert")
    site.run_block(install)
    wait_until(site.serves, "the site")
    wait_until(lambda: theft() == ["denied"], "the thief to be refused")
    site.wait_for_alerts()


def test_key_rollover(site):
    prepare, switch, delete = manual.section("runbooks.md", "Key rollover")
    with site.visitors():
        record = re.search(r"(?m)^3 1 1 (\w+)$", site.run_block(prepare))[1].lower()
        assert hashlib.sha256(public_key(site.visit())).hexdigest() != record
        site.run_block(switch)
        wait_until_served(site, site.certificate())
        site.run_block(delete)
    assert hashlib.sha256(public_key(site.visit())).hexdigest() == record
    assert [key["name"] for key in site.status()["keys"]] == ["web2"]
    site.wait_for_alerts()
