"""The server's half of `hermes adopt`, in this process and in a folder. Its programs are stand-ins; it sees no port.

tests/deploy/test_adopt.py has the real servers, and tests/tools/hermes/admin/test_adopt.py the admin's half."""

import functools
import ipaddress
import itertools
import json
import random
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import configobj
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from deploy.stand_in_ca import URL, Authority, in_days, list_at, named
from hermes_adopt.protocol import Failure, Site
from hermes_adopt.server import handshakes, main, record, servers, switch, system, uses
from renewal import revocation, web
from support.paths import SAMPLES

pytestmark = pytest.mark.root  # it gives files away

CA = Authority()
NAME, SHOP, KEY = "example.org", "shop.example.org", "example.org@www"
KINDS = ("privkey", "cert", "chain", "fullchain")
SETTINGS = "[renewalparams]\nauthenticator = standalone\n"


def pem(certificate):
    return certificate.public_bytes(serialization.Encoding.PEM)


def new_key():
    """Here a split key's file holds an ordinary key too."""
    form = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return ec.generate_private_key(ec.SECP256R1()).private_bytes(*form)


def public_key(path):
    return serialization.load_pem_private_key(path.read_bytes(), None).public_key()


def issue(key, domain, cert, chain, fullchain, *extensions, **age):
    leaf = CA.issue(public_key(key), *extensions, domain=domain, **age)
    for path, text in {cert: pem(leaf), chain: pem(CA.certificate), fullchain: CA.chain(leaf)}.items():
        path.write_bytes(text)
    return leaf


class Web(servers.Server):
    """Names every certificate, as far as adopt can tell."""

    title, unit, other_use, runs = "Web", "web", "never", False

    def __init__(self, host):
        self.host, self.provider = host, host.certbot.with_name("provider")

    def configuration(self):
        return {Path("/web.conf"): f"key {self.host.certbot}/live/$name/privkey.pem"}

    def take_provider(self):
        self.provider.touch()

    def drop_provider(self):
        self.provider.unlink(missing_ok=True)


class Host:
    def __init__(self, folder):
        self.certbot, self.hermes = folder / "letsencrypt", folder / "hermes"
        self.web = Web(self)
        self.folder, self.ca_says, self.ordered_with = folder, "", []
        self.lost_keys = set()
        for part in (self.certbot / "renewal", self.hermes):
            part.mkdir(parents=True)

    def add(self, name=NAME, *extensions, settings=SETTINGS, **age):
        """As certbot leaves a certificate."""
        for part in ("live", "archive"):
            (self.certbot / part / name).mkdir(parents=True)
        for kind in KINDS:
            self.link(name, kind).symlink_to(f"../../archive/{name}/{kind}1.pem")
        self.conf(name).write_bytes(settings.encode())
        return self.add_version(self.certbot / "archive" / name, 1, name, *extensions, **age)

    def add_version(self, archive, version, domain, *extensions, **age):
        key, *public = (archive / f"{kind}{version}.pem" for kind in KINDS)
        key.write_bytes(new_key())
        key.chmod(0o600)
        return issue(key, domain, *public, *extensions, **age)

    def conf(self, name=NAME):
        return self.certbot / "renewal" / f"{name}.conf"

    def link(self, name=NAME, kind="privkey"):
        return self.certbot / "live" / name / f"{kind}.pem"

    def record(self, name=NAME):
        return self.hermes / "adopted" / name / "record.json"

    def serves(self, name=NAME):
        """The name of the file with its key. Fails unless a server could start."""
        leaf = x509.load_pem_x509_certificate(self.link(name, "fullchain").read_bytes())
        assert leaf.public_key().public_numbers() == public_key(self.link(name)).public_numbers()
        key = self.link(name).resolve()
        if key.parent == self.hermes:
            assert self.web.provider.exists() and not self.conf(name).exists()
        return key.name

    def attempt(self, real, program, *words):
        if program == switch.RENEW:
            files = (self.hermes / f"{words[-1]}.{end}" for end in ("key", "csr", "leaf.pem", "chain.pem", "crt"))
            issue(next(files), next(files).read_text(), *files)
        elif program == "certbot":
            if self.ca_says:
                return subprocess.CompletedProcess(words, 1, self.ca_says, "Ask for help")
            assert {"--reuse-key", "--no-reuse-key"} & set(words)  # or cli.ini would decide
            folder = words[words.index("--config-dir") + 1]
            (conf,) = folder.glob("renewal/*")
            self.ordered_with.append(configobj.ConfigObj(str(conf), encoding="utf-8").dict())
            self.add_version(Path(self.ordered_with[-1]["archive_dir"]), 2, conf.stem)
        elif program == "hermes" and Path(words[1]).stem in self.lost_keys:
            return subprocess.CompletedProcess(words, 1, "no share", "")
        elif program not in ("hermes", "systemctl"):
            return real(program, *words)
        return subprocess.CompletedProcess(words, 0, "", "")

    def survey(self):
        """Starts a run."""
        self.session = main.Session()
        found, self.unreadable = self.session.survey([], [])
        return {site["name"]: Site(**site) for site in found}

    def move(self, name=NAME, key=KEY, names=None):
        self.survey()
        self.session.claim({name: [key, f"new p256 256 {name}"]})
        self.session.deliver({name: [key, new_key().decode(), names or name]})
        return self.session.move({name: key})

    def undo(self, name=NAME):
        self.survey()
        return self.session.undo([name])


@pytest.fixture
def host(tmp_path, monkeypatch):
    host = Host(tmp_path.resolve() / "etc")
    places = dict.fromkeys(["CERTBOT", "CERTBOT_FOLDER"], host.certbot) | dict.fromkeys(
        ["HERMES", "FOLDER"], host.hermes
    )
    modules = [module for name, module in sys.modules.items() if name.startswith(("hermes_adopt.server.", "renewal."))]
    for module, (name, place) in itertools.product(modules, (places | {"STATE": tmp_path / "state"}).items()):
        if hasattr(module, name):
            monkeypatch.setattr(module, name, place)
    attempt = functools.partial(host.attempt, system.attempt)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setattr(system, "attempt", attempt)
    monkeypatch.setattr(system, "sync", lambda _: None)
    monkeypatch.setattr(uses, "PLACES", {})
    monkeypatch.setattr(uses, "processes", lambda: (set(), set()))
    monkeypatch.setattr(handshakes, "find_ports", lambda *_: ([], []))
    monkeypatch.setattr(main, "find_servers", lambda: [host.web])
    return host


def test_the_sample_records_give_the_way_back(host):
    host.add()
    host.add(SHOP)
    assert host.move() == host.move(SHOP, f"{SHOP}@www@2") == {}
    shutil.copytree(host.hermes, earlier := host.hermes.with_name("earlier"))
    assert host.move(SHOP, f"{SHOP}@www@3") == {}
    shutil.copytree(earlier, host.hermes, dirs_exist_ok=True)
    shutil.rmtree(host.hermes / "adopted")
    shutil.copytree(SAMPLES / "adopted-1", host.hermes / "adopted")

    sites = host.survey()
    assert (sites[NAME].key, sites[NAME].interrupted, sites[SHOP].interrupted) == (KEY, False, True)
    assert list(sites[SHOP].claims.values()) == ["", *[f"new p256 256 {SHOP}"] * 2]
    assert host.session.recover([SHOP]) == {} and host.serves(SHOP) == f"{SHOP}@www@2.key"
    assert host.undo() == {} and host.serves() == "privkey1.pem"
    assert str(record.Access.of(host.link())) == "0:33:640"


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"version": 2, "keys": "of a new kind"}, "is in format 2, from a later release"),
        ({"keys": {"../../x": "", KEY: ""}}, "is damaged"),
        ({"way_back": "unknown@www"}, "is damaged"),
        ({"keys": {}}, f"lacks the key {KEY}"),
        ("", "is damaged"),
        (None, "is missing"),
    ],
)
def test_a_newer_or_damaged_record_stops_only_its_own_certificate(host, change, complaint):
    host.add()
    host.add(SHOP)
    assert host.move() == host.move(SHOP, f"{SHOP}@www") == {}
    fields = json.loads(host.record().read_text())
    host.record().unlink()
    if change is not None:
        host.record().write_text(change and json.dumps(fields | change))

    assert list(host.survey()) == [SHOP] and complaint in host.unreadable[NAME]
    assert host.undo(SHOP) == {}
    assert (host.serves(), host.serves(SHOP)) == (f"{KEY}.key", "privkey1.pem")


def test_any_bytes_are_a_record_or_are_refused(tmp_path):
    sample, chance = (SAMPLES / "adopted-1" / SHOP / "record.json").read_bytes(), random.Random(1)
    odd = [None, True, 0, 1.5, "", "\ud800", [], [[]], {}, {"a": {}}]
    texts = [json.dumps(json.loads(sample) | {name: value}).encode() for name in json.loads(sample) for value in odd]
    texts += [sample[:at] + chance.randbytes(chance.randrange(2)) + sample[at + 1 :] for at in range(len(sample))]
    refused = 0
    for text in [*texts, b"[" * 100_000]:
        (tmp_path / "record").write_bytes(text)
        try:
            assert record.load(tmp_path / "record").way_back in (None, f"{SHOP}@www@2")
        except Failure:
            refused += 1
    assert len(texts) / 2 < refused < len(texts)


@pytest.mark.parametrize("course", ["move", "undo"])
def test_wherever_a_run_dies_a_server_could_start_and_the_site_is_put_back_whole(host, monkeypatch, course):
    """Each change ends with a sync of its folder, so a copy made there is what a death would leave."""

    def copy_state(path):
        if path.is_dir():
            states.append(shutil.copytree(host.folder, host.folder.with_name(f"state{len(states)}"), symlinks=True))
            host.serves()

    host.add()
    host.link().chmod(0o640)
    if course == "undo":
        assert host.move() == {}
    states, interrupted = [], 0
    with monkeypatch.context() as patch:
        patch.setattr(system, "sync", copy_state)
        assert getattr(host, course)() == {}

    for state in states:
        shutil.rmtree(host.folder)
        state.rename(host.folder)
        if host.survey()[NAME].interrupted:
            interrupted += 1
            assert host.session.recover([NAME]) == {} and host.serves() == "privkey1.pem"
        if host.serves() == "privkey1.pem":
            assert host.conf().read_text() == SETTINGS and host.link().stat().st_mode & 0o777 == 0o640
        else:
            assert (host.hermes / f"{KEY}.csr").exists()
    assert interrupted >= 4


@pytest.mark.parametrize("flaw", ["revoked", "overwritten", "damaged"])
def test_backing_out_orders_anew_if_the_old_certificate_or_key_is_no_good(host, monkeypatch, flaw):
    hooks = "pre_hook = '''a, \"b\"\nc # é'''\nrenew_hook = '''d\ne'''\n"
    leaf = host.add(NAME, list_at(f"{URL}/crl"), settings=SETTINGS + hooks)
    assert host.move() == {}
    revoked = [(leaf, x509.ReasonFlags.superseded)] * (flaw == "revoked")
    monkeypatch.setattr(web, "fetch", lambda _: CA.revocation_list(*revoked))
    revocation.signed_list.cache_clear()
    if spoilt := {"overwritten": "privkey1.pem", "damaged": "fullchain1.pem"}.get(flaw):
        (host.certbot / "archive" / NAME / spoilt).write_bytes(random.Random(1).randbytes(4096))

    host.ca_says = "Detail: too many certificates"
    assert host.ca_says in host.undo()[NAME] and host.serves() == f"{KEY}.key"
    host.ca_says = ""
    assert host.undo() == {} and host.serves() == "privkey2.pem"
    assert host.ordered_with[0]["renewalparams"] == {"authenticator": "standalone", "pre_hook": 'a, "b"\nc # é'}


def test_backing_out_needs_none_of_the_split_key_s_files(host):
    host.add()
    assert host.move() == {}
    for file in host.hermes.glob(f"{KEY}.*"):
        file.unlink()
    assert host.undo() == {} and host.serves() == "privkey1.pem"


def test_a_switch_that_was_cut_short_long_ago_does_not_go_back_to_an_expired_certificate(host):
    host.add(left=-1)
    assert host.move() == {}
    host.record().write_text(json.dumps(json.loads(host.record().read_text()) | {"unchecked": True}))
    host.survey()
    assert host.session.recover([NAME]) == {} and host.serves() == "privkey2.pem"


@pytest.mark.parametrize(("lost", "served"), [([], KEY), ([KEY], f"{KEY}@2"), ([KEY, f"{KEY}@2"], KEY)])
def test_a_switch_that_was_cut_short_goes_on_if_only_the_new_key_signs(host, monkeypatch, lost, served):
    host.add()
    assert host.move() == {}
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(switch, "settle", sys.exit)
        host.move(key=f"{KEY}@2")
    host.lost_keys.update(lost)
    assert host.survey()[NAME].interrupted and host.session.recover([NAME]) == {}
    assert host.serves() == f"{served}.key" and not host.survey()[NAME].interrupted


def test_a_certificate_with_other_names_than_those_served_is_not_switched_to(host):
    host.add()
    assert "its names have changed meanwhile" in host.move(names="other.example.org")[NAME]
    assert host.serves() == "privkey1.pem" and host.conf().exists() and not list(host.hermes.glob(f"{KEY}.*"))


def test_the_folder_of_links_may_itself_be_a_link(host):
    host.add()
    live, elsewhere = host.link().parent, host.certbot / "a" / "b" / "c"
    elsewhere.mkdir(parents=True)
    for link in live.iterdir():
        (elsewhere / link.name).symlink_to(link.resolve())
    shutil.rmtree(live)
    live.symlink_to(elsewhere)
    assert host.move() == {} and host.serves() == f"{KEY}.key"
    assert host.undo() == {} and host.serves() == "privkey1.pem" and live.is_symlink()


def test_lines_that_a_server_rejects_give_way_to_those_that_other_sites_need(tmp_path):
    path = tmp_path / "haproxy.cfg"
    path.write_text("the rest\n")
    check = ["sh", "-c", '! grep -q wrong "$0"', str(path)]
    servers.HAProxy()._add(path, "right\n", check, first=True)
    before = path.read_text()
    with pytest.raises(Failure, match="does not take the provider"):
        servers.HAProxy()._add(path, "wrong\n", check, first=True)
    assert path.read_text() == before and "right" in before


def test_a_mail_port_counts_although_its_first_handshake_fails(monkeypatch):
    monkeypatch.setattr(handshakes.Visit, "certificate", lambda *_: ConnectionResetError())
    port = functools.partial(handshakes.Port, "127.0.0.1", 993, "tls", "program", users=frozenset())
    assert handshakes.with_tls(port(server=servers.Dovecot()), "localhost")
    assert not handshakes.with_tls(port(server=None), "localhost")


@pytest.mark.parametrize(
    ("lines", "ini", "pins_key", "hooks", "refusal"),
    [
        ("reuse_key = true  # for DANE\npre_hook = None\npost_hook = 'a, b' # c", "", True, ["a, b"], ""),
        ("[[webroot_map]]\nreuse_key = True", "", False, [], ""),
        ("pre_hook = own", "reuse-key\npre-hook: common", True, ["common"], ""),
        ("autorenew = no", "", False, [], "switched off"),
        ("renew_hook = '''true\ncp $RENEWED_LINEAGE/privkey.pem /srv'''", "", False, [], "handles its key"),
        ("", "deploy-hook cp $RENEWED_LINEAGE/privkey.pem /srv", False, [], "handles its key"),
    ],
)
def test_settings_mean_what_they_mean_to_certbot(host, lines, ini, pins_key, hooks, refusal):
    host.add(settings="\ufeff" + f"{SETTINGS}{lines}".replace("\n", "\r\n"))
    (host.certbot / "cli.ini").write_text(ini)
    site = host.survey()[NAME]
    assert (site.pins_key, site.hooks) == (pins_key, hooks)
    assert [refusal in each for each in site.refusals] == [True] * bool(refusal)


def test_what_renewal_could_not_use_is_refused_before_a_key_is_made(host):
    host.add("twice", settings=SETTINGS + "authenticator = nginx")
    host.add("rootless", settings=SETTINGS.replace("standalone", "webroot"))
    host.add("by-hand", settings=SETTINGS.replace("standalone", "manual") + "manual_auth_hook = None")
    host.add("cut")
    host.link("cut", "cert").write_text("-----BEGIN CERTIFICATE-----\nA\n-----END CERTIFICATE-----\n")
    host.add("address")
    names = x509.SubjectAlternativeName([x509.DNSName(NAME), x509.IPAddress(ipaddress.ip_address("192.0.2.1"))])
    builder = x509.CertificateBuilder(named("CA"), named(NAME), CA.key.public_key(), 1, in_days(-1), in_days(6))
    host.link("address", "cert").write_bytes(pem(builder.add_extension(names, False).sign(CA.key, hashes.SHA256())))
    said = {name: "".join(site.refusals) for name, site in host.survey().items()} | host.unreadable
    assert "twice.conf: Duplicate keyword name at line 3" in said["twice"]
    assert "names more than hosts" in said["address"]
    assert "no webroot is known for rootless" in said["rootless"]
    assert "answered by hand" in said["by-hand"] and "holds no certificate" in said["cut"]


@pytest.mark.parametrize(
    ("hook", "handles"),
    [
        ("cp -L /etc/letsencrypt/live/example.org/* /srv/tls", True),
        ("rsync -aL /etc/letsencrypt/live/ mx2:", True),
        ('cd "$RENEWED_LINEAGE"\ncp -L *.pem /srv/tls', True),
        ("cat ${RENEWED_LINEAGE}/*.pem >both.pem", True),
        ("echo $(cat $RENEWED_LINEAGE/*) >both.pem", True),
        ("d=$(basename $RENEWED_LINEAGE); scp /etc/letsencrypt/live/$d/* mx2:", True),
        ('cp "$RENEWED_LINEAGE"/fullchain.pem /srv/tls', False),
        ('[ "$RENEWED_LINEAGE" = /etc/letsencrypt/live/example.org ] && systemctl reload nginx', False),
        ("case $RENEWED_LINEAGE in /etc/letsencrypt/live/example.org) logger ${RENEWED_LINEAGE##*/};; esac", False),
        ("cp /etc/letsencrypt/live/example.org.uk/* /srv/tls", False),
    ],
)
def test_which_hooks_handle_the_key(hook, handles):
    folders = {part: Path(f"/etc/letsencrypt/{part}/example.org") for part in ("live", "archive")}
    assert uses.handles_key(hook, SimpleNamespace(**folders)) == handles
