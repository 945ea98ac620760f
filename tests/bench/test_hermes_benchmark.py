"""The suite `hermes` runs. How fast anything is, is not tested."""

import json
import re

import pytest
from support.paths import SOURCE
from support.processes import run


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_chosen_parts_give_their_figures():
    options = ("--quick", "--json", "--only", "cpu", "pkcs11", "refresh")
    report = json.loads(run(SOURCE / "bench/run", "hermes", *options, timeout=800).stdout)
    assert set(report["targets"]) == {"front_cpu_2048", "front_cpu_3072", "node_cpu_2048", "pkcs11_cpu", "refresh_cpu"}
    assert all(value > 0 for value in report["figures"].values())


@pytest.mark.root
@pytest.mark.slow
@pytest.mark.timeout(900)
def test_every_server_is_measured_at_a_distance():
    options = ("--quick", "--json", "--only", "distance", "nginx", "silence")
    report = json.loads(run(SOURCE / "bench/run", "hermes", *options, timeout=800).stdout)
    assert set(report["targets"]) == {"nginx_20ms", "silent_prompt", "silent_module_prompt"}
    assert report["figures"]["nginx_20ms_round_trip"] >= 20
    rows = report["details"]["distance"]
    assert {re.match(r"\w+", label)[0] for label in rows} == {"Apache", "nginx", "HAProxy", "Postfix", "Dovecot"}
    assert all(f"| {label} | " in "".join(report["notes"]) for label in rows)


def test_an_unknown_part_is_wrong_usage():
    result = run(SOURCE / "bench/run", "hermes", "--only", "nothing", check=False)
    assert result.returncode == 2 and "dovecot" in result.stderr
