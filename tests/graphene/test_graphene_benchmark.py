"""The benchmark's parts that do not depend on speed: bytes, memory, and a burst that nobody loses."""

import json

import pytest
from support.paths import SOURCE
from support.processes import run


@pytest.mark.slow
@pytest.mark.alone
def test_the_suite_runs_and_meets_its_targets_for_bytes_memory_and_bursts():
    options = ("--quick", "--json", "--only", "memory", "traffic", "burst", "idle")
    report = json.loads(run(SOURCE / "bench/run", "graphene", *options, timeout=300).stdout)
    for name in ("reconnect_bytes", "burst_failures", "idle_sessions", "idle_session_bytes"):
        assert report["targets"][name]["met"], report["figures"]
    for name, peaks in report["details"]["memory"].items():  # a server has to hold a message in order to echo it
        assert peaks["1000000"] - peaks["100"] > 0.5, name
