"""A change of members is killed each time that it waits for the nodes. Signing goes on, and a second run finishes."""

import itertools

import pytest
from support.nodes import WatchedSite

each_stride = pytest.mark.parametrize("stride", [5, pytest.param(1, marks=pytest.mark.slow)])


@pytest.fixture
def site(prefix, tmp_path):
    with WatchedSite(prefix, tmp_path, options=["--refresh", "1h"]) as made:
        yield made


def interrupt_and_repeat(site, step, *command):
    """Returns False if the command has fewer steps."""
    killed = site.killed_at(step, *command)
    site.assert_signs()
    site.hermes(*command)
    site.assert_signs()
    return killed


@each_stride
def test_reshare(site, stride):
    site.add_node()
    shapes = itertools.cycle([(3, ["n1", "n2", "n3", "n4"]), (2, ["n1", "n2", "n3"])])
    for step, (threshold, names) in zip(itertools.count(1, stride), shapes):
        command = ["reshare", "web", "--threshold", threshold, "--nodes", ",".join(names)]
        killed = interrupt_and_repeat(site, step, *command)
        site.wait_for_holders(names)
        assert site.key_status()["threshold"] == threshold
        if not killed:
            break
    assert step > 5


@each_stride
def test_replacing_a_dead_node(site, stride):
    old = site["n1"]
    for step in itertools.count(1, stride):
        old.kill()
        new = site.start_node()
        killed = interrupt_and_repeat(site, step, "node", "replace", "n1", new.address, new.token)
        site.wait_for_share(new)
        site.wait_for_holders(["n1", "n2", "n3"])
        old = new
        if not killed:
            break
    assert step > 5
