"""The suite `hermes` runs. How fast anything is, is not tested."""

import json

import pytest
from support.paths import SOURCE
from support.processes import run


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_chosen_parts_give_their_figures():
    options = ("--quick", "--json", "--only", "cpu", "refresh")
    report = json.loads(run(SOURCE / "bench/run", "hermes", *options, timeout=800).stdout)
    assert set(report["targets"]) == {"front_cpu_2048", "front_cpu_3072", "node_cpu_2048", "refresh_cpu"}
    assert all(value > 0 for value in report["figures"].values())


def test_an_unknown_part_is_wrong_usage():
    result = run(SOURCE / "bench/run", "hermes", "--only", "nothing", check=False)
    assert result.returncode == 2 and "dovecot" in result.stderr
