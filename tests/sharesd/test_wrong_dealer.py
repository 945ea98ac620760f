"""A member of 3-of-5 that deals wrongly is named, and refresh goes on. wrong_dealer.c makes one."""

import pytest
from support.nodes import PATIENCE, WatchedSite
from support.paths import BUILD
from support.processes import wait_until

FAULTY = 'key_member_faulty{key="web",node="n2"}'
SUSPECTED = 'key_member_suspected{key="web",node="n2"}'


@pytest.fixture
def site(prefix, tmp_path):
    with WatchedSite(prefix, tmp_path, 5, 3, ["--refresh", "1s"]) as made:
        made["n2"].command[0] = str(BUILD / "bin/wrong_dealer")
        made["n2"].restart()
        yield made


def honest(site):
    return [node for node in site.nodes if node.name != "n2"]


def accused(site):
    return {series for node in site.nodes for series in node.metrics() if series.startswith("key_member_")}


def wait_for_entry(site, charge, wanted=lambda entry: True):
    def entries():
        return [entry for entry in site.key_status()[charge] if wanted(entry)]

    [entry] = wait_until(entries, f"a {charge} member", 3 * PATIENCE)
    return entry


def test_a_wrong_dealer_is_named_and_then_evicted(site):
    site["n2"].fault("cheat").write_text("0x1d")  # all but itself
    entry = wait_for_entry(site, "faulty", lambda entry: len(entry["accusers"]) >= 3)
    assert (entry["node"], entry["confirmed"]) == ("n2", True)
    for name in set(entry["accusers"]) - {"n2"}:
        site[name].wait_for_log("n2 signed a wrong sub-share")
        assert site[name].metric(FAULTY) == 1
    check = site.hermes("status", "--check", check=False)
    assert check.returncode == 2 and check.stdout.startswith("HERMES CRITICAL - node n2 is faulty")
    assert "faulty     n2, according to n" in site.hermes("status", "--all").stdout

    for _ in range(3):
        site.wait_for_refresh(*honest(site))
    site.assert_signs()
    assert accused(site) <= {FAULTY, SUSPECTED}

    # A node forgets what it has seen when it restarts. That leaves one node's word, which might be a lie.
    site["n2"].fault("cheat").unlink()
    site.wait_for_refresh()
    witness = next(name for name in entry["accusers"] if name != "n2")
    for node in site.nodes:
        if node.name != witness:
            node.restart()
    assert site.key_status()["faulty"] == [{"node": "n2", "accusers": [witness], "confirmed": False}]
    assert f"according to {witness} alone; either it is faulty or its accusers are" in site.problems()

    new = site.start_node()
    site.hermes("node", "replace", "n2", new.address, new.token)
    assert site.key_status()["faulty"] == [] and accused(site) == set()


def test_a_dealer_that_leaves_no_evidence_is_only_suspected(site):
    site["n2"].fault("garble").write_text("1")
    entry = wait_for_entry(site, "suspected")
    assert (entry["node"], entry["confirmed"]) == ("n2", False)
    assert site[entry["accusers"][0]].metric(SUSPECTED) == 1
    assert "warning: node n2 is suspected" in site.problems()
    site.wait_for_refresh(*honest(site))
    assert accused(site) == {SUSPECTED} and site.key_status()["faulty"] == []
