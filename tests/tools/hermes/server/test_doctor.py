"""hermes doctor finds each fault, and says how to mend it."""

import re
import shutil

import pytest
from support import tls
from support.distance import DistantSite
from support.processes import wait_until
from support.site import KEYS


def doctor(site, *options, key=None, conf=None, status=0):
    conf = conf or site.openssl_conf
    result = site.hermes("doctor", key or site.key, "--openssl-conf", conf, *options, home="/nonexistent", check=False)
    assert result.returncode == status, result.stdout + result.stderr
    assert not re.search(r"(?m)^(WARN|FAIL).*\n(?! +Fix: )", result.stdout), "a problem has no fix"
    return result.stdout


def problems(report):
    return re.findall(r"(?m)^(?:WARN|FAIL).*", report)


def only_problem(report):
    (problem,) = problems(report)
    return problem


@pytest.mark.parametrize("permission", ["sign", "tls"])
def test_a_sound_set_up(shared_site, permission):
    report = doctor(shared_site, key=shared_site.key_for(permission))
    assert problems(report) == []
    assert re.findall(r"ok +node (\w+)", report) == ["n1", "n2", "n3"]
    assert "signed a TLS handshake" in report


@pytest.mark.root
def test_it_signs_as_the_servers_user(shared_site):
    report = doctor(shared_site, "--user", "nobody")
    assert re.search(r"(?s)as user nobody.*nobody cannot read the key file.*signed a TLS handshake", report)
    assert "no such user" in only_problem(doctor(shared_site, "--user", "no-such-user", status=1))


CONFIGURATION_FAULTS = {
    "the module does not load": lambda text: text.replace("hermes.so", "hermse.so"),
    "does not activate the default provider": lambda text: text.replace("default = hermes_default_provider", ""),
    'lacks "activate = 1"': lambda text: text.replace("activate = 1\nlog", "log"),
    "lists no provider named hermes": lambda _: "",
    "line 1": lambda text: f"[unfinished\n{text}",
    "prefers hermes": lambda text: text.replace("?provider!=hermes", "?provider=hermes"),
    '"deadline" in the OpenSSL configuration': lambda text: f"{text}deadline = soon\n",
}


@pytest.mark.parametrize("cause", CONFIGURATION_FAULTS)
def test_faults_of_the_openssl_configuration(shared_site, tmp_path, cause):
    (tmp_path / "bad.cnf").write_text(CONFIGURATION_FAULTS[cause](shared_site.openssl_conf.read_text()))
    assert cause in only_problem(doctor(shared_site, conf=tmp_path / "bad.cnf", status=1))


def test_a_deadline_that_is_too_short_for_the_distance(prefix, tmp_path):
    with DistantSite(prefix, tmp_path) as site:
        for way in site.ways:
            way.delay = 0.05
        report = doctor(site, conf=site.write_openssl_conf("hasty.cnf", "--deadline", "100ms"), status=1)
    assert re.search("the provider cannot sign.*\n.*--deadline", report)


def test_certificates(shared_site, tmp_path):
    report = doctor(shared_site, "--certificate", shared_site.certificate)
    assert "matches the key" in report
    assert "expires in under 14 days" in only_problem(report)

    other = tls.self_signed(KEYS / "rsa-2048-e3.pem", tmp_path / "other.crt")
    assert "is for another key" in only_problem(doctor(shared_site, "--certificate", other, status=1))
    assert "cannot read a certificate" in only_problem(
        doctor(shared_site, "--certificate", tmp_path / "none", status=1)
    )


def test_key_files(shared_site, tmp_path):
    key = tmp_path / "web.key"
    shutil.copy(shared_site.key, key)
    key.chmod(0o644)
    assert "other users can read" in only_problem(doctor(shared_site, key=key))

    key.write_text(key.read_text()[:300])
    assert "cut short" in only_problem(doctor(shared_site, key=key, status=1))
    assert "ordinary private key" in only_problem(doctor(shared_site, key=shared_site.original, status=1))


def test_nodes_that_are_down_or_wrong(site):
    site["n1"].kill()
    down, no_spare = problems(doctor(site))
    assert "node n1" in down and "no node is spare" in no_spare

    site["n2"].kill()
    report = doctor(site, status=1)
    assert "1 of 3 nodes answer" in report and "the provider cannot sign" not in report

    site["n3"].stop()
    report = doctor(site, status=1)
    assert re.search("no node can be reached.*\n.*this machine's own firewall", report)
    assert report.count("if 'hermes status' shows it up, a firewall") == 3

    site["n3"].start()
    site["n1"].start()
    site.corrupt(site["n2"])
    assert re.search("node n2 .*wrong partial", problems(doctor(site))[0])


def test_the_default_grant_is_enough_and_its_limit_is_named(shared_site):
    report = doctor(shared_site)
    assert problems(report) == [] and "signed a TLS handshake" in report
    assert "'hermes grant web www --allow sign'" in report
    assert "--allow" not in doctor(shared_site, key=shared_site.key_for("sign"))


def test_a_grant_without_handshakes_gets_the_command_that_mends_it(site):
    assert "'hermes grant web decrypt --allow decrypt,tls'" in doctor(site, key=site.key_for("decrypt"))

    site.hermes("grant", "web", "www", "--allow", "decrypt")
    command = re.search(
        r"FAIL +the grant .*'hermes (.*)'\n +Fix: an administrator must run that", doctor(site, status=1)
    )[1]
    site.hermes(*command.split())
    assert problems(doctor(site)) == []


def test_a_stale_member_list_and_a_revoked_client(site):
    site.add_node()
    site.hermes("reshare", "web", "--nodes", "n1,n2,n3,n4")
    assert "newer member list" in problems(doctor(site))[0]
    site.hermes("update", site.key)
    assert "newer member list" not in doctor(site)

    site.hermes("revoke", "web", "www")
    assert "has been revoked" in only_problem(doctor(site, status=1))

    site["n1"].kill()
    down, revoked = problems(doctor(site, status=1))
    assert "node n1" in down and "has been revoked" in revoked


@pytest.mark.parametrize("key_type", ["rsa", "p256"])
def test_the_grant_is_blamed_and_not_the_nodes(shared_site, key_type):
    site = shared_site.p256 if key_type == "p256" else shared_site
    key = site.plain_grant(site.name, "blamed", "--from", "192.0.2.0/24")

    def assert_blames(cause, fix):
        report = doctor(site, key=key, status=1)
        assert re.match(f"FAIL +the grant .*{cause}", only_problem(report))
        assert f"'hermes grant {site.name} blamed {fix}" in report

    assert_blames("may not connect from 127.0.0.1", "--from")
    site.hermes("grant", site.name, "blamed", "--from", "any", "--expires", "2s")
    wait_until(lambda: f"blamed for key {site.name} expired" in site.problems(), "the grant to expire")
    assert_blames("has expired", "--expires")
    site.hermes("revoke", site.name, "blamed")
    assert_blames("has been revoked", "--out FILE")


def test_a_rate_limit_is_named(shared_site):
    key = shared_site.plain_grant("web", "hasty", "--rate", 1)
    words = ("doctor", key, "--openssl-conf", shared_site.write_openssl_conf("hasty.cnf", "--deadline", "100ms"))

    def is_named():
        report = shared_site.hermes(*words, check=False).stdout
        return re.search(r"FAIL +the grant .*over its rate limit.*\n.*'hermes grant web hasty --rate N'", report)

    wait_until(is_named, "two runs within one second")
