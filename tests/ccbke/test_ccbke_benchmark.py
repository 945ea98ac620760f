"""The benchmark's program, and its one target that does not depend on speed. The fleets are small, so that even a
loaded machine keys them well within the timeout."""

import json

from support.paths import BUILD
from support.processes import run


def measure(policy, nodes, megabytes, *modes):
    return json.loads(run(BUILD / "bin/bench_ccbke", policy, nodes, 1, megabytes, *modes).stdout)


def test_every_mode_runs():
    modes = ["waves", "paper", "one_to_one", "graphene", "tls13"]
    sizes = {each["mode"]: each["bytes"] for each in measure("x25519", 4, 1, *modes)["runs"]}
    assert all(sizes[mode] > 0 for mode in [*modes, "rekey", "transfer"]), sizes


def test_the_controller_needs_under_8_kb_a_node():
    small, large = (measure("x25519", nodes, 0, "waves")["first_peak_kib"] for nodes in (300, 900))
    assert 0 < (large - small) * 1024 / 600 < 8000
