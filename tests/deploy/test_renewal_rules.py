"""When renewal orders, and what it does when things go wrong. A script stands in for certbot, and stand_in_ca for the
CA. To save time each run looks at many certificates, and each certificate's name says its case."""

import base64
import contextlib
import json
import re
import shutil
import signal
import socket
import subprocess

import pytest
from cryptography import x509
from deploy.renewing import ENVIRONMENT, Renewer
from deploy.stand_in_ca import URL, Authority, list_at, responder_at, window
from support.paths import SAMPLES
from support.processes import wait_until
from support.site import shared_server_site  # noqa: F401

pytestmark = [pytest.mark.root, pytest.mark.slow]

CA, IMPOSTOR = Authority(), Authority()
Reason = x509.ReasonFlags
OWN = f"fullchain = /live/fullchain.pem\n[renewalparams]\nserver = {URL}/dir\nauthenticator = standalone\n"

CERTBOT = """#!/bin/sh
printf '%s\\n' "$@" >/run/arguments
[ ! -e /run/meanwhile ] || . /run/meanwhile
cp /run/next.pem "$(sed -n 's/^--fullchain-path=//p' /run/arguments)"
"""


class Server(Renewer):
    def reset(self):
        super().reset()
        self.write("/usr/local/bin/certbot", CERTBOT, 0o755)
        self.write("/etc/letsencrypt/cli.ini", f"server = {URL}/dir  # ours\n")
        self.pages["/dir"] = json.dumps({"renewalInfo": f"{URL}/ari/"}).encode()
        self.use(self.site)

    def use(self, key):
        """For the certificates to come."""
        self.key, self.request = key.key.read_bytes(), key.hermes("csr", "--name", key.name, "--domain", "example.org")
        self.public_key = x509.load_pem_x509_csr(self.request.stdout.encode()).public_key()
        self.write("/run/next.pem", CA.chain(CA.issue(self.public_key, left=90)))

    def have(self, name, *extensions, settings=None, ari=None, **age):
        leaf = CA.issue(self.public_key, *extensions, *([CA.key_id] if ari else []), **age)
        self.write(f"/etc/hermes/{name}.key", self.key, 0o600)
        self.write(f"/etc/hermes/{name}.csr", self.request.stdout)
        self.write(f"/etc/hermes/{name}.crt", CA.chain(leaf))
        if settings:
            self.write(f"/etc/hermes/{name}.renewal", settings)
        if ari:
            self.pages[self.window_page(leaf)] = ari
        return leaf

    def window_page(self, leaf):
        der = leaf.serial_number.to_bytes(21).lstrip(b"\0")
        parts = (CA.key_id.key_identifier, b"\0" * (der[0] >> 7) + der)
        return "/ari/" + ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)

    def renews_just_the_due(self, code=0):
        """Those whose names begin with "due"."""
        before = {path.stem: path.read_bytes() for path in self.path("/etc/hermes").glob("*.crt")}
        result = self.renew(code=code)
        renewed = {name for name, text in before.items() if self.path(f"/etc/hermes/{name}.crt").read_bytes() != text}
        assert renewed == {name for name in before if name.startswith("due")}, result.stdout + result.stderr
        return result

    def warned(self, result):
        return set(re.findall(r"(?m)^/etc/hermes/(\S+)\.\w+: warning", result.stderr))

    def metric(self, name, certificate):
        """The nodes are out of reach, and refuse at once."""
        text = self.run("hermes", "probe", f"/etc/hermes/{certificate}.key").stdout
        return int(re.search(rf"(?m)^hermes_{name}{{.*}} (\d+)$", text)[1])

    @contextlib.contextmanager
    def hurried(self, module, limit):
        """Cuts one of the program's time limits to two seconds."""
        path = self.path(f"/usr/libexec/hermes/renewal/{module}")
        text = path.read_text()
        path.write_text(re.sub(rf"(?m)^{limit} = \d+", f"{limit} = 2", text))
        try:
            yield
        finally:
            path.write_text(text)

    def start_renew(self):
        return subprocess.Popen(
            self.command("/usr/libexec/hermes/renew"), env=ENVIRONMENT, stdout=subprocess.PIPE, text=True
        )


@pytest.fixture(scope="module")
def machine(shared_site, tmp_path_factory):  # noqa: F811
    with Server(shared_site, tmp_path_factory.mktemp("renewer")) as made:
        yield made


@pytest.fixture
def server(machine):
    machine.reset()
    return machine


def test_without_a_window_the_lifetime_and_the_certificates_settings_decide(server):
    assert server.renew().stdout == ""
    server.have("early", left=31)
    server.have("due", left=29)
    server.have("due-expired", left=-1)
    server.have("short", left=3.1, lifetime=6)
    server.have("due-short", left=2.9, lifetime=6)
    server.have("due-own", left=41, settings="renew_before_expiry = 6 weeks\n" + OWN)
    server.have("own", left=43, settings="renew_before_expiry = 42\n" + OWN)
    server.have("longer-than-life", left=5, lifetime=6, settings="renew_before_expiry = 30 days\n" + OWN)
    server.have("nonsense", settings="renew_before_expiry = banana\n" + OWN)
    server.have("off", left=1, settings=OWN + "autorenew = False")
    server.have("due-new-request")
    server.shell("touch -d '1 hour ago' /etc/hermes/due-new-request.crt")
    server.have("due-new-name", domain="example.net")
    server.have("request-from-the-future")
    server.shell("touch -d tomorrow /etc/hermes/request-from-the-future.csr")
    server.have("due-damaged")
    server.shell("truncate -s -100 /etc/hermes/due-damaged.crt")
    server.have("due-other-key")
    server.write("/etc/hermes/due-other-key.crt", CA.chain(CA.certificate))

    assert server.warned(server.renews_just_the_due()) == {"longer-than-life", "nonsense"}
    assert server.events() == ["reload apache2"]
    assert server.path("/etc/hermes/early.leaf.pem").exists()


def test_the_cas_window_decides_within_reason(server):
    server.have("due", ari=window(-2, -1, explanationURL="https://example.org/why\x1b"))
    server.have("due-before-the-next-run", ari=window(0.1, 0.2))
    server.have("tomorrow", ari=window(0.3, 1))
    server.have("later-than-a-third", left=20, ari=window(2, 3))
    server.have("due-whatever-the-ca-says", left=14, ari=window(20, 30))
    server.have("due-own", left=41, ari=window(9, 10), settings="renew_before_expiry = 42 days\n" + OWN)
    server.have("due-high-bit", ari=window(-2, -1), serial=0x87654321)
    bad = {"backwards": window(-1, -2), "html": b"<html>", "list": b"[]", "deep": b"[" * 100_000}
    bad["no-zone"] = b'{"suggestedWindow": {"start": "2001-01-01T00:00:00", "end": "2001-01-02T00:00:00"}}'
    for name, answer in bad.items():
        server.have(name, ari=answer)
    server.have("due-html", left=29, ari=b"<html>")

    result = server.renews_just_the_due()
    assert server.warned(result) == {*bad, "due-html"}
    assert r"the CA asks for it (see 'https://example.org/why\x1b')" in result.stdout
    assert any(path.endswith(".AIdlQyE") for path in server.asked)  # the example in RFC 9773
    assert server.asked.count("/dir") == 1


def test_the_time_in_a_window_is_spread_and_stays_when_the_ca_goes_down(server):
    for number in range(6):
        server.have(f"site{number}", left=25, ari=window(1, 9))
    times = server.renews_just_the_due().stdout
    assert len(set(re.findall(r"until (\S+ \S+)", times))) > 2
    server.pages.clear()
    result = server.renews_just_the_due()
    assert result.stdout == times and len(server.warned(result)) == 6


def test_only_a_revocation_that_the_issuer_has_signed_counts(server):
    def by_ocsp(name, answer, *more):
        leaf = server.have(name, responder_at(f"{URL}/ocsp/{name}/"), *more)
        server.pages[f"/ocsp/{name}/"] = answer(leaf)
        return leaf

    delegate = CA.signer(x509.ExtendedKeyUsage([x509.OID_OCSP_SIGNING]))
    by_ocsp("good", CA.ocsp_answer)
    by_ocsp("due-ocsp", lambda leaf: CA.ocsp_answer(leaf, Reason.superseded))
    by_ocsp("due-delegated", lambda leaf: CA.ocsp_answer(leaf, Reason.superseded, delegate))
    lie = Reason.key_compromise
    by_ocsp("bad-impostor", lambda leaf: CA.ocsp_answer(leaf, lie, (IMPOSTOR.key, IMPOSTOR.certificate)))
    by_ocsp("bad-customer", lambda leaf: CA.ocsp_answer(leaf, lie, CA.signer()))
    by_ocsp("bad-replayed", lambda _: CA.ocsp_answer(delegate[1], lie))
    by_ocsp("bad-garbage", lambda _: b"\x30\x00")
    by_ocsp("bad-try-later", lambda _: bytes.fromhex("30030a0103"))
    listed = [
        (server.have("due-listed", list_at(f"{URL}/crl")), Reason.cessation_of_operation),
        (server.have("due-no-reason", list_at(f"{URL}/crl")), None),
        (by_ocsp("due-responder-gone", lambda _: None, list_at(f"{URL}/crl")), Reason.superseded),
        (by_ocsp("due-stale", lambda leaf: CA.ocsp_answer(leaf, days_left=-1), list_at(f"{URL}/crl")), None),
    ]
    server.have("unlisted", list_at(f"{URL}/crl"))
    server.pages["/crl"] = CA.revocation_list(*listed)
    server.pages["/forged"] = IMPOSTOR.revocation_list(
        (server.have("bad-list", list_at(f"{URL}/forged")), lie), page="/forged"
    )
    server.have("bad-shard", list_at(f"{URL}/shard"))
    server.pages["/shard"] = server.pages["/crl"]
    server.have("bad-scheme", list_at("file:///etc/hermes/good.crt"))

    result = server.renews_just_the_due()
    assert server.warned(result) == {path.stem for path in server.path("/etc/hermes").glob("bad*.crt")}
    assert "due-listed.crt: the CA has revoked it (cessationOfOperation)" in result.stderr
    assert "is no web address" in result.stderr and server.asked.count("/crl") == 1
    assert server.metric("certificate_revoked", "due-listed") == 0


def test_a_compromised_key_gets_no_new_certificate_until_it_is_replaced(server):
    leaf = server.have("shop", list_at(f"{URL}/crl"), left=10)
    server.have("the-same-key", left=10)
    server.pages["/crl"] = CA.revocation_list((leaf, Reason.key_compromise))
    assert server.renews_just_the_due(code=1).stderr.count("its key is compromised") == 2

    server.pages.clear()
    assert "Replace the key" in server.renew("--force", "shop", code=1).stderr
    assert not server.path("/run/arguments").exists()
    assert server.metric("certificate_revoked", "shop") == server.metric("renewal_failing", "shop") == 1

    server.use(server.site.p256)
    server.add("shop", "example.org", key=server.site.p256)
    server.renew("shop")
    assert server.metric("certificate_revoked", "shop") == server.metric("renewal_failing", "shop") == 0
    assert server.metric("renewal_success_timestamp_seconds", "shop") > 0


def test_a_revocation_is_remembered_but_only_for_that_certificate(server):
    leaves = [server.have(name, list_at(f"{URL}/crl")) for name in ("due", "replaced-by-hand")]
    server.pages["/crl"] = CA.revocation_list(*((leaf, None) for leaf in leaves))
    server.write("/run/meanwhile", "exit 1")
    server.renew(code=1)
    server.pages.clear()
    server.path("/run/meanwhile").unlink()
    server.have("replaced-by-hand", list_at(f"{URL}/crl"))
    server.renews_just_the_due()


def test_the_sample_of_what_renewal_remembers_is_understood(server):
    name, sample = "example.org@www", SAMPLES / "renewal-state-1"
    shutil.copytree(sample, server.path("/var/lib/hermes/renewal"))
    server.use(server.site.p256)
    server.have(name, serial=0x87654321)
    assert "its key is compromised" in server.renew(code=1).stderr
    assert server.metric("certificate_revoked", name) == 1
    assert server.metric("renewal_success_timestamp_seconds", name) == int(
        (sample / name / "succeeded").stat().st_mtime
    )

    server.shell(f"cd /var/lib/hermes/renewal; rm .compromised-* {name}/revoked")
    server.have(name, CA.key_id, serial=0x87654321)
    assert "ordering, because the CA asks for it" in server.renew().stdout


def test_a_silent_ca_is_waited_for_once_and_stops_no_renewal(server):
    with server.space.inside(), socket.create_server(("127.0.0.1", 8081)) as silent:
        server.write("/etc/letsencrypt/cli.ini", "server = http://127.0.0.1:8081/dir")
        for name, left in {"due1": 29, "due2": 1, "early": 31}.items():
            server.have(name, responder_at("http://127.0.0.1:8081"), left=left, ari=window(-2, -1))
        with server.hurried("web.py", "PATIENCE_SECONDS"):
            assert "no answer in 2 s" in server.renews_just_the_due().stderr
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_a_certificate_that_does_not_fit_is_not_installed(server):
    server.have("shop", left=10)
    for leaf, complaint in [
        (CA.certificate, "no certificate for this key"),
        (CA.issue(server.public_key, domain="example.net"), "lacks example.org"),
        (CA.issue(server.public_key, left=-1), "has expired already"),
    ]:
        server.write("/run/next.pem", CA.chain(leaf))
        assert complaint in server.renews_just_the_due(code=1).stderr
    assert server.events() == []


def test_bad_files_fail_alone_and_say_why(server):
    for name in ("due", "keyless", "request"):
        server.have(name, left=10)
    server.shell("cd /etc/hermes; rm keyless.key; echo >request.csr")
    server.have("twice", left=10, settings=OWN + "server = again")
    server.have("empty", left=10, settings="\n")
    server.have("wide", left=10, settings=OWN.encode("utf-16"))
    server.have("rootless", left=10, settings=OWN.replace("standalone", "webroot"))
    server.have("flat", left=10, settings="renewalparams = x")
    said = server.renews_just_the_due(code=1).stderr
    for complaint in (
        "keyless.csr needs its key file beside it",
        "request.csr is no request for /etc/hermes/request.key",
        "twice.renewal: Duplicate keyword name at line 5",
        "empty.renewal: it names no authenticator",
        "flat.renewal: it names no authenticator",
        "wide.renewal is not in UTF-8",
        "rootless.renewal: no webroot is known for example.org",
    ):
        assert complaint in said
    assert "no request /etc/hermes/../x.csr" in server.renew("../x", code=1).stderr


def test_settings_reach_certbot_word_for_word_also_as_notepad_saves_them(server):
    def arguments(name):
        server.renew("--force", name)
        return server.path("/run/arguments").read_text().splitlines()[6:]

    plugin = """authenticator = dns-some
                dns_some_credentials = "/root/a, b #1 $x %(y)s.ini"
                dns_some_wait = True
                dns_some_hurry = False
                dns_some_zone = None
                dns_other_credentials = /root/other.ini
                pref_challs = dns-01, http-01
                preferred_profile = shortlived
                reuse_key = True
                allow_subset_of_names = True"""
    text = "[renewalparams]\nserver = https://acme-v01.api.letsencrypt.org/directory\n" + plugin
    server.have("own", settings="\ufeff" + text.replace("\n", "\r\n"))
    server.write("/etc/hermes/own.csr", "\ufeff" + server.request.stdout.replace("\n", "\r\n"))
    assert arguments("own") == [
        "--server=https://acme-v02.api.letsencrypt.org/directory",
        "--authenticator=dns-some",
        "--preferred-challenges=dns-01,http-01",
        "--preferred-profile=shortlived",
        "--dns-some-credentials=/root/a, b #1 $x %(y)s.ini",
        "--dns-some-wait",
    ]

    server.have("common", ari=window(5, 6))
    defaults = f'\ufeffACME_CLIENT=certbot\nCERTBOT_OPTIONS=old\nCERTBOT_OPTIONS="--nginx \\\n --server {URL}/dir2"\n'
    server.write("/etc/default/hermes", defaults.replace("\n", "\r\n"))
    assert "when the CA asks for it" in server.renew("common").stdout and "/dir2" in server.asked
    assert arguments("common") == ["--nginx", "--server", f"{URL}/dir2"]


def test_a_hook_that_fails_is_a_warning_and_a_reload_that_fails_is_tried_again(server):
    server.have("shop", left=10, settings=OWN + "renew_hook = echo own >>/run/events")
    server.write("/etc/letsencrypt/cli.ini", "deploy-hook = echo common >>/run/events && false\n")
    server.write("/run/reload-fails", "")
    said = server.renew(code=1).stderr
    assert re.search("warning: the deploy hook .* exited with 1", said) and "was not reloaded" in said
    assert server.events() == ["common", "reload apache2"] and server.metric("renewal_failing", "shop") == 1

    server.shell("rm /run/arguments /run/reload-fails")
    server.renew()
    assert server.events() == ["reload apache2"] and not server.path("/run/arguments").exists()


def test_a_run_that_is_killed_leaves_its_deploy_hooks_to_the_next(server):
    server.have("shop", left=10, settings=OWN + "renew_hook = . /run/hook")
    server.write("/run/hook", "kill -KILL $PPID")
    server.renew(code=-signal.SIGKILL)
    server.write("/run/hook", "echo deployed >>/run/events")
    assert "not due" in server.renew().stdout and server.events() == ["deployed", "reload apache2"]


def test_an_order_that_hangs_is_stopped_and_the_next_goes_on(server):
    server.have("a-hanging", left=10, settings=OWN + "account = hang")
    server.have("next", left=10)
    server.write("/run/meanwhile", "! grep -q account=hang /run/arguments || sleep 200")
    with server.hurried("clients.py", "TIME_LIMIT_SECONDS"):
        result = server.renew(code=1)
    assert "a-hanging.crt: certbot was stopped after 2 s" in result.stderr and "next.crt: ordering" in result.stdout


def test_runs_take_turns_and_one_that_is_stopped_still_runs_the_post_hook(server):
    hooks = "pre_hook = echo stop >>/run/events\npost_hook = echo start >>/run/events"
    server.have("shop", left=10, settings=OWN + hooks)
    server.write("/run/meanwhile", "rm /run/meanwhile; exec sleep 200")
    with server.start_renew() as first:
        wait_until(lambda: not server.path("/run/meanwhile").exists(), "the order")
        with server.start_renew() as second:
            assert second.stdout.readline() == "Waiting for another run of renew to end\n"
            first.send_signal(signal.SIGTERM)
            assert (first.wait(), second.wait()) == (1, 0)
    assert server.events() == ["stop", "start", "stop", "start", "reload apache2"]


def test_it_waits_for_certbots_own_timer_before_any_hook_stops_a_server(server):
    server.have("shop", left=10, settings=OWN + "pre_hook = echo stop >>/run/events")
    holder = "from certbot._internal import lock; held = lock.lock_dir('/etc/letsencrypt'); print(flush=True); input()"
    command = server.command("/usr/bin/python3", "-c", holder)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as certbot:
        assert certbot.stdout.readline()
        with server.start_renew() as run:
            assert "Waiting for another run of certbot to end\n" in run.stdout
            assert server.events() == []
            certbot.communicate(b"\n")
            assert run.wait() == 0
