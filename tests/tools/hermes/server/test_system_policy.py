"""The file from `hermes config openssl` keeps all that the system's asks for, and the doctor sees if it does not."""

import re

import pytest
from support import tls
from support.processes import Daemon, free_port, run
from support.system_policy import System, system_file, tls_policy

pytestmark = pytest.mark.root

FLOOR = "MinProtocol = TLSv1.3"
START = "openssl_conf = our_start\n[our_start]\n"


def providers(*active, idle=()):
    listing = "".join(f"{name} = {name}_settings\n" for name in (*active, *idle))
    sections = "".join(f"[{name}_settings]\n{'activate = 1' * (name in active)}\n" for name in (*active, *idle))
    return f"{START}providers = our_providers\n[our_providers]\n{listing}{sections}[default]\n"


def algorithms(setting):
    return f"{START}alg_section = our_algorithms\n[our_algorithms]\n{setting}\n[default]\n"


def versions_served(site, system):
    port = free_port()
    command = ["openssl", "s_server", "-www", "-accept", f"127.0.0.1:{port}", "-cert", site.certificate]
    with Daemon([*system.with_hermes, *command, "-key", site.key], system.file.with_name("log"), port):
        versions = ("-tls1_2", "-tls1_3")
        return [v for v in versions if tls.s_client(port, site.certificate, v, check=False).returncode == 0]


def active_providers(prefix):
    return set(re.findall(r"(?m)^  (\w+)$", run(*prefix, "openssl", "list", "-providers").stdout))


def doctor(site, system):
    return run(*system.with_hermes, site.program("hermes"), "doctor", site.key, check=False)


def assert_content(report):
    assert report.returncode == 0 and "WARN" not in report.stdout, report.stdout
    assert "keeps the system's policy" in report.stdout


FLOORS = {
    "usual name": tls_policy(FLOOR, section="openssl_init"),
    "another name": tls_policy(FLOOR),
    "name with a space": tls_policy(FLOOR, section="our start"),
    "name from a variable": tls_policy(FLOOR).replace("openssl_conf = our_start", "x = our\nopenssl_conf = ${x}_start"),
    "from Notepad": "\ufeff" + tls_policy(FLOOR).replace("\n", "\r\n"),
    "no last line break": tls_policy(FLOOR).removesuffix("\n[default]\n"),
    "pragmas": ".pragma dollarid:on\n.pragma abspath:on\n" + tls_policy(FLOOR),
    "in a file": ".include {folder}/parts/floor.cnf\n",
    "in a folder": ".include {folder}/missing.cnf\n.include {folder}/parts\n",
}


@pytest.mark.parametrize("text", FLOORS.values(), ids=FLOORS)
def test_a_floor_holds_however_it_is_written(shared_site, tmp_path, text):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/floor.cnf").write_text(tls_policy(FLOOR))
    system = System(shared_site, tmp_path, text.replace("{folder}", str(tmp_path)))
    assert versions_served(shared_site, system) == ["-tls1_3"]
    assert_content(doctor(shared_site, system))


def test_later_edits_apply(shared_site, tmp_path):
    system = System(shared_site, tmp_path, START)
    assert versions_served(shared_site, system) == ["-tls1_2", "-tls1_3"]
    system.file.write_text(tls_policy(FLOOR) + providers("default", "legacy"))
    assert versions_served(shared_site, system) == ["-tls1_3"]
    assert active_providers(system.with_hermes) == {"default", "legacy", "hermes"}
    assert_content(doctor(shared_site, system))


def test_a_renamed_section_locks_hermes_out_and_keeps_the_policy(shared_site, tmp_path):
    system = System(shared_site, tmp_path, "")
    system.file.write_text(providers("default", "legacy"))
    assert active_providers(system.with_hermes) == {"default", "legacy"}
    report = doctor(shared_site, system)
    assert report.returncode == 1 and "Fix: hermes config openssl" in report.stdout


PROVIDERS = {
    "none": "",
    "one that is listed but idle": providers(idle=["default"]),
    "one more": providers("default", "legacy", idle=["null"]),
    "not the default": providers("base", "legacy"),
    "a section that nothing names": providers("legacy").replace("openssl_conf = our_start", ""),
}


@pytest.mark.parametrize("text", PROVIDERS.values(), ids=PROVIDERS)
def test_hermes_is_the_only_provider_that_is_added(shared_site, tmp_path, text):
    system = System(shared_site, tmp_path, text)
    assert active_providers(system.with_hermes) == active_providers(system.inside) | {"hermes"}


@pytest.mark.parametrize("setting", ["default_properties = fips=yes", "default_properties = fips", "fips_mode = yes"])
@pytest.mark.parametrize("later", [False, True])
def test_a_demand_for_fips_holds(shared_site, tmp_path, setting, later):
    system = System(shared_site, tmp_path, START if later else algorithms(setting))
    assert ("split keys cannot sign" in system.generation.stderr) != later
    system.file.write_text(algorithms(setting))
    digest = [*system.with_hermes, "openssl", "dgst", "-sha256"]
    assert run(*digest, input="", check=False).returncode == 1
    run(*digest, "-propquery", "-fips", input="")

    report = doctor(shared_site, system)
    assert report.returncode == 1 and "demands FIPS" in report.stdout


def test_ordinary_keys_stay_with_the_default_provider_under_the_systems_properties(shared_site, tmp_path):
    system = System(shared_site, tmp_path, algorithms("default_properties = ?fips=yes"))
    assert system.generation.stderr == ""
    run(*system.with_hermes, "openssl", "genpkey", "-algorithm", "RSA", "-pkeyopt", "rsa_keygen_bits:1024")
    run(*system.with_hermes, "openssl", "dgst", "-hex", "-sign", shared_site.original, input="")
    assert versions_served(shared_site, system) == ["-tls1_2", "-tls1_3"]
    assert_content(doctor(shared_site, system))


def test_properties_that_rule_hermes_out_hold(shared_site, tmp_path):
    system = System(shared_site, tmp_path, algorithms("default_properties = provider=default"))
    sign = [*system.with_hermes, "openssl", "dgst", "-hex", "-sign"]
    run(*sign, shared_site.original, input="")
    assert run(*sign, shared_site.key_for("sign"), input="", check=False).returncode == 1
    assert '"provider=default" rule out Hermes' in doctor(shared_site, system).stdout


# What release 0.2.0 wrote, without its last section.
EARLIER = """.include {system}
[default]
openssl_conf = openssl_init
[openssl_init]
providers = hermes_providers
alg_section = hermes_algorithms
[hermes_providers]
default = hermes_default_provider
hermes = hermes_provider
[hermes_algorithms]
default_properties = ?provider!=hermes
[hermes_default_provider]
activate = 1
"""
LOSSES = {
    'drops "ssl_conf = our_start_tls"': tls_policy(FLOOR),
    "drops the provider legacy": providers("default", "legacy"),
    'drops the default properties "fips=yes"': algorithms("default_properties = fips=yes"),
    "drops FIPS mode": algorithms("fips_mode = yes"),
    None: tls_policy(FLOOR, section="openssl_init") + providers(idle=["default"]).replace("our_start", "openssl_init"),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_the_doctor_names_what_an_earlier_file_drops(shared_site, tmp_path, loss):
    system = System(shared_site, tmp_path, LOSSES[loss])
    settings = "".join(system.generated.read_text().rpartition("[hermes_provider]")[1:])
    system.generated.write_text(EARLIER.format(system=system_file()) + settings)
    report = doctor(shared_site, system)
    if loss:
        assert re.search(f"WARN .*{loss}\n +Fix: ", report.stdout), report.stdout
    else:
        assert_content(report)


def test_the_doctor_sees_an_overruled_setting_and_a_provider_that_the_system_has_dropped(shared_site, tmp_path):
    system = System(shared_site, tmp_path, tls_policy(FLOOR))
    text = system.generated.read_text()
    system.generated.write_text(f"{text}[our_start_rules]\nMinProtocol = TLSv1.2\n")
    assert f'drops "{FLOOR}"' in doctor(shared_site, system).stdout

    system.generated.write_text(text)
    system.file.write_text(providers("base"))
    assert "activates the default provider, which the system leaves out" in doctor(shared_site, system).stdout


def test_a_broken_system_file_is_refused(shared_site, tmp_path):
    system = System(shared_site, tmp_path, "")
    system.file.write_text("\n[unfinished\n")
    result = run(*system.inside, shared_site.program("hermes"), "config", "openssl", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "openssl.cnf: line 2: missing close square bracket" in result.stderr


def test_a_system_without_a_file(shared_site, tmp_path):
    folder = run("openssl", "info", "-configdir").stdout.strip()
    system = System(shared_site, tmp_path, "")
    emptied = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs tmpfs "$0"; exec "$@"', folder]
    assert run(*emptied, shared_site.program("hermes"), "config", "openssl", "--deadline", "60s").stdout == (
        system.generated.read_text()
    )
    system.with_hermes = [*emptied, "env", f"OPENSSL_CONF={system.generated}"]
    assert versions_served(shared_site, system) == ["-tls1_2", "-tls1_3"]
