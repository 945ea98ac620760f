"""The benchmark, and its one target that does not depend on speed."""

import json

import pytest
from support.paths import SOURCE
from support.processes import run


@pytest.mark.slow
def test_the_suite_runs_and_the_controller_needs_under_8_kb_a_node():
    report = json.loads(run(SOURCE / "bench/run", "ccbke", "--quick", "--json", timeout=300).stdout)
    assert {"modp_vs_one_to_one", "x25519_vs_tls13", "rekey_vs_tls13", "growth_4000_vs_400"} <= set(report["targets"])
    assert 0 < report["figures"]["bytes_per_node"] < 8000
