"""The set-up guide's ten commands, and the rest of `hermes adopt`, from the built packages.

The tests share one deployment, and each leaves every site served from a split key. HERMES_SITES=40 gives the full
size, and HERMES_FULL_SIZE=1 kills a run before each of its writes instead of at three steps.
"""

import os
import re
import time

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from deploy.hosting import CERTIFICATES, LIVE, MAIL, PATIENCE_SECONDS, SITES, TWIN, WILD, Hosting
from support.processes import wait_until

from deploy import manual

pytestmark = [pytest.mark.root, pytest.mark.slow, pytest.mark.timeout(1800)]

SPARE = "spare.example.org"
SERVERS = ["apache2", "nginx", "haproxy", "dovecot"]
MAIN_PIDS = f"systemctl show -p MainPID {' '.join(SERVERS)}; cat /var/spool/postfix/pid/master.pid"
PROGRAM = "/usr/libexec/hermes/adopt-server"

# Dies just before each step that matches the pattern, but only the first time.
MORTAL = """#!/usr/bin/python3 -B
import os, re, sys, traceback
from hermes_adopt.server.main import main

def die(event, arguments):
    if event in ("os.rename", "os.remove", "subprocess.Popen"):
        callers = {{frame.f_code.co_name for frame, _ in traceback.walk_stack(None)}}
        way = "back" if "go_back" in callers else "forth"
        mark = "".join(caller for caller in callers if caller.startswith("mark_"))
        step = f"{{way}} {{mark}} {{event}} {{arguments[event != 'os.remove']}}\\n"
        with open("/run/deaths", "a+") as deaths:
            deaths.seek(0)
            if not re.search({pattern!r}, step) or step in deaths.readlines():
                return
            deaths.write(step)
        os.kill(os.getpid(), 9)

sys.addaudithook(die)
main()
"""

# With a grant whose file is lost; with new links and the old server; at the end. tests/tools/adopt has the other steps.
FEW_STEPS = r"rename .*adopted.*\.key$|reload-or-restart|mark_checked os.rename"
STEPS = rf"os\.rename|hermes/renew'|{FEW_STEPS}" if os.environ.get("HERMES_FULL_SIZE") else f"^forth .*({FEW_STEPS})"


@pytest.fixture(scope="module")
def host(tmp_path_factory, image, packages):
    with Hosting(tmp_path_factory.mktemp("machines"), image, packages) as made:
        made.prepare_admin()
        made.prepare_sites()
        made.prepare_for_ansible("n1", "n2", "n3", "www", "monitor")
        www = made["www"]
        *preparation, adoption, made.finish = manual.section("setup.md", "Ten commands")
        for block in preparation:
            made.run_block(block)

        # They go by the time of day, and would reload the servers in the middle of a test.
        www.shell("mkdir /run/systemd/system/hermes-{renew,update}.timer.d; systemctl daemon-reload")
        for timer in ("renew", "update"):
            www.write(
                f"/run/systemd/system/hermes-{timer}.timer.d/never.conf", "[Timer]\nOnCalendar=\nOnActiveSec=1y\n"
            )
        www.shell("systemctl daemon-reload; systemctl restart hermes-update.timer")

        made.first, made.first_pids, made.first_configuration = (
            made.served(),
            www.shell(MAIN_PIDS),
            made.configuration(),
        )
        with made.load():
            start = time.monotonic()
            made.adoption = made.admin(adoption.script, timeout=1200).stdout
            print(f"{made.adoption}\nThat took {time.monotonic() - start:.0f} s.")
        yield made


@pytest.fixture(scope="module")
def spare(host):
    """One more certificate, which stays with certbot. No server uses it."""
    host.certbot(f"--webroot -w /var/www/html -d {SPARE}")


def numbers(certificate):
    return certificate.public_key().public_numbers()


def keys(host) -> set[str]:
    return {key["name"] for key in host.status()["keys"]}


def test_it_takes_ten_commands():
    lines = [line for block in manual.section("setup.md", "Ten commands") for line in block.script.splitlines()[1:]]
    assert len(["deploy/build-packages", *lines]) <= 10
    assert not re.search(r"[;&|]", "".join(lines))


def test_every_site_is_on_a_new_split_key_and_no_server_was_restarted(host):
    www, served = host["www"], host.served()
    assert host.split() == {name: f"{name}@www" for name in CERTIFICATES}
    for name in CERTIFICATES:
        assert numbers(served[name]) != numbers(host.first[name])
        assert isinstance(served[name].public_key(), rsa.RSAPublicKey if name == TWIN else ec.EllipticCurvePublicKey)
    assert www.shell(MAIN_PIDS).stdout == host.first_pids.stdout
    assert host.adoption.count("assphrase for") == 1

    grants = [(grant["client"], grant["allow"]) for key in host.status()["keys"] for grant in key["grants"]]
    assert grants == [("www", ["tls"])] * len(CERTIFICATES)
    assert set(www.shell("stat -c '%U %a' /etc/hermes/*.key /etc/letsencrypt/archive/*/priv*").stdout.splitlines()) == {
        "root 600"
    }
    assert (
        host["admin"].run("grep", "-rlsD", "skip", "BEGIN PRIVATE", "/tmp", "/home/alice/.hermes", check=False).stdout
        == ""
    )
    assert www.run("systemctl", "is-enabled", "hermes-renew.timer").stdout == "enabled\n"
    assert "hermes-guard" in www.shell("postconf -M").stdout

    before = host.configuration()
    assert host.adopt().stdout.count("already") == len(CERTIFICATES)
    assert host.configuration() == before


def test_the_sites_outlive_a_restart(host):
    host["www"].shell(f"systemctl restart postfix {' '.join(SERVERS)}")
    host.served()


def test_they_renew_with_their_own_settings_and_certbot_renews_the_others(host, spare):
    www, before = host["www"], host.served()
    ordinary = www.read(f"{LIVE}/{SPARE}/cert.pem")
    www.shell("certbot renew --force-renewal --no-random-sleep-on-renew")
    assert www.read(f"{LIVE}/{SPARE}/cert.pem") != ordinary
    assert host.served() == before

    www.shell("rm -f /run/deployed; touch /etc/hermes/*.csr")
    with host.load():
        www.shell("systemctl start hermes-renew.service", timeout=900)
        after = host.served()
    assert [name for name in CERTIFICATES if after[name] == before[name]] == []
    assert www.read("/run/deployed") == f"{LIVE}/{MAIL}\n"


def test_a_key_that_another_program_needs_is_refused(host, spare):
    www, folder = host["www"], f"{LIVE}/{SPARE}"
    www.shell(f"""
        mkdir -p /etc/exim4 /etc/letsencrypt/renewal-hooks/deploy /srv/store /srv/container
        echo 'tls_privatekey = {folder}/privkey.pem' >/etc/exim4/exim4.conf
        echo '# tls_privatekey = {folder}/privkey.pem' >/etc/exim4/commented.conf
        echo 'tls_certificate = {folder}/fullchain.pem' >/etc/exim4/public.conf
        ln -s {folder}/privkey.pem /etc/exim4/linked.key
        cat {folder}/fullchain.pem {folder}/privkey.pem >/etc/haproxy/both.pem
        echo 'proxy_ssl_certificate_key {folder}/privkey.pem;' >/etc/nginx/snippets/client.conf
        echo 'case $RENEWED_LINEAGE in */{SPARE}) cp -L $RENEWED_LINEAGE/* /srv/store; esac' |
            install /dev/stdin /etc/letsencrypt/renewal-hooks/deploy/store
        cp -L {folder}/*.pem /srv/store
        systemd-run --unit gnutls gnutls-serv -p 8443 --x509certfile /srv/store/cert.pem \
            --x509keyfile /srv/store/privkey.pem
        systemd-run --unit box -p BindPaths=/etc/letsencrypt:/srv/container -p TemporaryFileSystem=/etc/hermes sleep 600
        until ss -Hlt sport 8443 | grep -q .; do sleep 0.05; done""")
    culprits = ["/etc/exim4/exim4.conf", "/etc/exim4/linked.key", "/etc/haproxy/both.pem", "gnutls-serv", "sleep"]
    culprits += ["/etc/nginx/snippets/client.conf", "/etc/letsencrypt/renewal-hooks/deploy/store"]
    try:
        before = host.configuration(), keys(host)
        refused = host.adopt(SPARE, check=False)
        assert refused.returncode == 1
        assert sorted(re.findall(r"give --ignore (\S+)\.", refused.stdout)) == sorted(culprits)

        plan = host.adopt(f"{SPARE} --dry-run " + " ".join(f"--ignore {culprit}" for culprit in culprits)).stdout
        assert f"a new P-256 key, {SPARE}@www" in plan
        assert "assphrase" not in plan
        assert (host.configuration(), keys(host)) == before
    finally:
        www.shell(f"systemctl stop gnutls box; rm -r /etc/exim4 /srv/store; rm -f {' '.join(culprits)}")


def test_undo_and_a_rollback_and_a_kill_at_each_step(host):
    www, name = host["www"], SITES[1]
    with host.load(name):
        print(host.follow("adopt.md", "Backing out"))
    assert host.served()[name] == host.first[name]
    assert name not in host.split() and f"{name}@www" not in keys(host)
    assert name in www.shell("certbot certificates").stdout
    assert www.shell(f"find /etc/hermes -name '{name}*'").stdout == ""

    # nginx offers only ECDSA's ciphers in TLS 1.2.
    www.shell(f"chown :www-data {LIVE}/{name}/privkey.pem; chmod 644 {LIVE}/{name}/privkey.pem")
    failed = host.adopt(f"{name} --type rsa", check=False)
    assert www.shell(f"stat -Lc '%G %a' {LIVE}/{name}/privkey.pem").stdout == "www-data 644\n"
    assert failed.returncode == 1
    assert re.search(r"nginx on port 443, for \S+ with TLS 1.2 fails.*\n +It has been put back", failed.stdout)
    assert host.served()[name] == host.first[name]
    assert www.shell(f"find /etc/hermes -maxdepth 1 -name '{name}*'; ls /etc/letsencrypt/renewal/{name}*").stdout == (
        f"/etc/letsencrypt/renewal/{name}.conf\n"
    )

    www.run("cp", PROGRAM, "/run/adopt-server")
    www.write(PROGRAM, MORTAL.format(pattern=STEPS))
    try:
        with host.load(name):
            while (run := host.adopt(f"{name} --keep-key", check=False)).returncode != 0:
                assert "connection to www was lost" in run.stdout
                www.shell("nginx -t")
    finally:
        www.run("cp", "/run/adopt-server", PROGRAM)
    print(www.read("/run/deaths"))
    files = f"{LIVE}/{name}/privkey.pem /etc/letsencrypt/archive/{name}/privkey1.pem"
    assert www.shell(f"stat -Lc '%G %a' {files}").stdout == "www-data 640\nroot 600\n"
    assert len(www.read("/run/deaths").splitlines()) >= 3
    assert numbers(host.served()[name]) == numbers(host.first[name])
    assert [key for key in keys(host) if key.startswith(name)] == [host.split()[name]]


def test_undo_does_not_serve_an_expired_certificate_and_waits_for_certbot(host):
    www, archive = host["www"], f"/etc/letsencrypt/archive/{MAIL}"
    www.shell(f"""openssl x509 -in {archive}/cert1.pem -key {archive}/privkey1.pem -days -1 -out {archive}/expired
                  cp {archive}/expired {archive}/cert1.pem; mv {archive}/expired {archive}/fullchain1.pem""")
    hold = "import fcntl, time; fcntl.lockf(f := open('/etc/letsencrypt/.certbot.lock', 'w'), 2); time.sleep(600)"
    www.run("systemd-run", "--unit", "holder", "python3", "-c", hold)
    release = "until grep -q -- '-> POSIX' /proc/locks; do sleep 0.05; done; systemctl stop holder"
    wait_until(lambda: www.run("test", "-e", "/etc/letsencrypt/.certbot.lock", check=False).returncode == 0, "the lock")
    www.run("systemd-run", "sh", "-c", release)
    with host.load(MAIL):
        undone = host.adopt(f"{MAIL} --undo").stdout
        assert "Waiting for certbot" in undone and "Ordering an ordinary certificate" in undone
        assert MAIL not in host.split()
        host.served()
        assert "guard" not in www.shell("postconf -n; postconf -M").stdout
        host.adopt(MAIL)


def test_finish_destroys_the_old_keys_of_moved_certificates_only(host, spare):
    def whole_keys():
        return host["www"].shell("grep -rl 'PRIVATE KEY' /etc/letsencrypt | xargs md5sum").stdout.splitlines()

    before = whole_keys()
    spared = {line.split()[0] for line in before if SPARE in line}
    assert any("/keys/" in line for line in before)
    assert host.adopt("--finish --dry-run").stdout.count("To destroy") == sum(
        line[:32] not in spared for line in before
    )
    assert whole_keys() == before
    host["www"].write("/etc/stunnel.conf", f"key = /etc/letsencrypt/archive/{WILD}/privkey1.pem\n")
    refused = host.adopt(f"--finish {SPARE} {WILD}", check=False)
    host["www"].run("rm", "/etc/stunnel.conf")
    assert (refused.returncode, refused.stdout.count("FAILED"), whole_keys()) == (1, 2, before)

    print(host.run_block(host.finish))
    assert whole_keys() == [line for line in before if line[:32] in spared]
    host.served()


def test_new_keys(host):
    before = host.served()
    with host.load(SITES[0]):
        print(host.follow("adopt.md", "New keys"))
    assert [name for name, new in host.served().items() if numbers(new) != numbers(before[name])] == [SITES[0]]
    assert host.split()[SITES[0]] == f"{SITES[0]}@www@2"
    assert keys(host) == set(host.split().values())


def test_stolen_key_files_are_replaced(host):
    def can_sign(files):
        return re.findall(r"(?m)^hermes_key_can_sign.* (\d)$", host["www"].shell(f"hermes probe {files}").stdout)

    host["www"].shell("mkdir -m 700 /run/stolen; cp /etc/hermes/*.key /run/stolen")
    reissue, install, _ = manual.section("runbooks.md", "A stolen key file")
    host.run_block(reissue)
    down = host.adopt(SITES[1], check=False)
    assert down.returncode == 1 and "the grant does not let this server sign" in down.stdout
    host.run_block(install)
    host.served()
    assert can_sign("/run/stolen/*.key") == ["0"] * len(CERTIFICATES)
    wait_until(lambda: can_sign("/etc/hermes/*.key") == ["1"] * len(CERTIFICATES), "the new files", PATIENCE_SECONDS)


def test_the_probe_s_alert_fires_when_a_firewall_cuts_the_server_off(host):
    def wait_for_series(expression, count):
        """If a probe fails on a busy machine, its timer brings the next."""
        wait_until(lambda: len(host.query(expression)) == count, expression, PATIENCE_SECONDS)

    www = host["www"]
    host.hurry_prometheus()
    host["monitor"].run("systemctl", "restart", "prometheus")
    www.shell("systemctl start hermes-probe.service")
    alert = 'ALERTS{alertname="HermesKeyCannotSignFromServer",alertstate="firing",instance="www:9100"}'
    wait_for_series("hermes_key_can_sign == 1", len(CERTIFICATES))
    wait_for_series('up{job="sharesd"} == 1', 3)
    wait_for_series(alert, 0)

    www.shell(
        "nft 'add table inet t; add chain inet t c { type filter hook output priority 0; tcp dport 7400 reject; }'"
    )
    try:
        www.shell("systemctl start hermes-probe.service", check=False)
        wait_until(lambda: host.query(alert), "the alert", PATIENCE_SECONDS)
    finally:
        www.shell("nft delete table inet t")


def test_the_sites_come_back_without_their_nodes(host):
    """It comes last, since it loses every key."""
    www = host["www"]
    for node in host.boot("n1", "n2", "n3"):
        node.shell("systemctl stop sharesd; rm -r /var/lib/sharesd/*")
    with pytest.raises(OSError):
        host.handshake(*host.doors()[0][1])
    host.admin("""rm -r .hermes; hermes init >cluster.token
        for node in n1 n2 n3; do
            echo $node $node:7400 $(ssh $node sudo -u sharesd sharesd init --state /var/lib/sharesd \
                --listen 0.0.0.0:7400 --admin "$(cat cluster.token)" 2>/dev/null)
            ssh $node sudo systemctl start sharesd
        done >nodes.txt
        hermes node add nodes.txt""")
    host.adopt(f"--new-keys {WILD} {MAIL}")
    host.served([WILD, MAIL])

    for node in host.boot("n1", "n2", "n3"):
        node.shell("systemctl stop sharesd")
    www.shell(f"rm /etc/hermes/{host.split()[TWIN]}.key")
    undone = host.adopt("--undo --unpin").stdout
    assert "no node answers" in undone and "assphrase" not in undone
    assert host.split() == {}
    host.served()

    def of_servers(listing):
        return [
            line for line in listing.splitlines() if not re.search("/etc/(letsencrypt|hermes|postfix/main.cf)", line)
        ]

    assert of_servers(host.configuration()) == of_servers(host.first_configuration)
    assert "hermes" not in www.shell("postconf -n").stdout
