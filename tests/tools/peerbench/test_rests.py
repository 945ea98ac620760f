"""Members whose cohort was dissolved come back on time, whoever of their group arrives first."""

import pytest
from tools.peerbench.association import exact, plain_statistics


@pytest.mark.parametrize("count", [8, 12])
def test_a_round_waits_for_those_whose_rest_has_ended(association, count):
    members = association.enrol(count, "margin")
    association.compute(members, "margin", "2023-Q1", range(count))
    members.pop().run("leave", "margin")
    members += association.enrol(1, "margin")

    association.contribute(members[:1], "margin", "2024-Q2", [0])
    members[0].job.wait_for_log("waiting", timeout=120)
    assert f"with 1 of {count} members" in members[0].job.output()
    association.compute(members[1:], "margin", "2024-Q2", range(1, count))
    assert exact(members[-1].periods("margin")[-1]) == plain_statistics(range(count))
