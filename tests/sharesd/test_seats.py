"""A node that has forgotten something cannot be told from a thief with an old copy of it. A crash is neither."""

import shutil

import pytest
from support.nodes import PATIENCE, WatchedSite
from support.processes import wait_until

LOST = "the node has lost its seat: it was restored, emptied or copied; see 'hermes status'"
STEPS = ["polling", "proposed", "dealt", "assembled", "prepared", "certified", "committed"]
FOR_GOOD = ("--wait", "1h")  # a command that waits for what cannot come then fails the test


@pytest.fixture
def five(prefix, tmp_path):
    with WatchedSite(prefix, tmp_path, 5, 3, ["--refresh", "1h"]) as site:
        yield site


def reshare(site, key="web"):
    """Until every node has taken part: a commit may leave out a slow one."""
    site.hermes("reshare", key, *FOR_GOOD)
    site.wait_for_holders([node.name for node in site.nodes], key)


def restore_old_image(site, node, keys=("web",), missed=2):
    image = node.snapshot()
    node.start()
    for key in keys * missed:
        reshare(site, key)
    node.restore(image)
    node.start()


def erase_key_state(node):
    node.stop()
    shutil.rmtree(node.state / "keys")
    node.start()


def assert_reported(site, node):
    node.wait_for_health(LOST)
    node.wait_for_log(f"hermes node set {node.name} TOKEN")
    wait_until(node.seat_lost, "the seat of web to be lost")
    assert node.metric("alarms_total") > 0 and node.held_epoch() == -1
    assert [each["name"] for each in site.status()["nodes"] if each["seat_lost"]] == [node.name]
    check = site.hermes("status", "--check", check=False)
    assert check.returncode == 2 and check.stdout.startswith(f"HERMES CRITICAL - node {node.name} has lost its seat")
    assert f"Node {node.name} at {node.address}: up, SEAT LOST" in site.hermes("status").stdout


def mend(site, node):
    """As `hermes status` says, and then as `hermes node set` does."""
    advice = f"move its state folder away, run 'sharesd init', start it, and run 'hermes node set {node.name} TOKEN'"
    assert advice in site.problems()
    node.start_afresh()
    assert f"'hermes node forget {node.name}'" in site.hermes("node", "set", node.name, node.token, *FOR_GOOD).stderr
    site.hermes("node", "forget", node.name)
    wait_until(lambda: site.problems() == "", "a whole cluster", PATIENCE)
    node.wait_for_health("ok")


def keep_only(site, node):
    """Leaves so few that every signature needs this node."""
    for other in [each for each in site.nodes if each is not node][site.threshold - 1 :]:
        other.stop()


@pytest.mark.parametrize("shape", ["watched", "five"])
def test_an_old_image_gets_no_share_and_a_new_identity_brings_back_every_key(shape, request):
    site = request.getfixturevalue(shape)
    node, mail = site["n2"], site.new_key("mail")
    site.split(mail, "mail", site.threshold)
    mail_file = site.grant("mail")
    restore_old_image(site, node, ("web", "mail"))
    assert site.status()["state"] != "ok"
    assert_reported(site, node)

    if shape == "five":
        assert "n2 has lost its seat" in site.hermes("reshare", "web", *FOR_GOOD).stderr
    else:
        assert "only 2 can, as node n2 has lost its seat" in site.refused("reshare", "web", *FOR_GOOD)
        assert site.key_status()["paused"] == "it takes 3 nodes, and these have lost their seats: n2"
    node.restart()
    assert_reported(site, node)
    site.assert_signs()

    mend(site, node)
    keep_only(site, node)
    site.assert_signs()
    site.assert_signs(mail_file, mail)


def test_an_image_that_is_one_refresh_old_is_noticed_too(watched):
    restore_old_image(watched, watched["n1"], missed=1)
    assert_reported(watched, watched["n1"])


@pytest.mark.parametrize("loss", ["erased", "damaged"])
def test_a_lost_key_state_takes_a_new_identity(watched, loss):
    node = watched["n1"]
    reshare(watched)
    if loss == "erased":
        erase_key_state(node)
    else:
        node.stop()
        for path in node.key_files():
            path.write_bytes(path.read_bytes()[:200])
        node.start()
        node.wait_for_log("so this node needs a new identity")
    assert watched.status()["state"] != "ok"
    assert "n1 has lost its seat" in watched.refused("reshare", "web", *FOR_GOOD)  # the node learns it only now
    assert_reported(watched, node)
    mend(watched, node)
    keep_only(watched, node)
    watched.assert_signs()


def test_a_node_that_another_key_needs_is_replaced_while_it_runs(watched):
    node, pair = watched["n1"], watched.new_key("pair")
    watched.split(pair, "pair", None, "--nodes", "n1,n2")
    pair_file = watched.grant("pair")
    restore_old_image(watched, node)
    assert_reported(watched, node)
    assert "keep it running, since key pair needs its share" in watched.problems()

    new = watched.start_node()
    watched.hermes("node", "replace", "n1", new.address, new.token, *FOR_GOOD)
    wait_until(lambda: watched.problems() == "", "a whole cluster", PATIENCE)
    node.stop()
    watched["n3"].stop()
    watched.assert_signs()
    watched.assert_signs(pair_file, pair)


def test_other_changes_go_on_beside_a_lost_seat(five, tmp_path):
    node, rebuilt = five["n1"], tmp_path / "rebuilt"
    restore_old_image(five, node)
    assert_reported(five, node)
    root = ("--root-key", five.home / "root.key", "--name", "second", "--no-passphrase")
    five.hermes("recover", node.name, node.address, node.token, *root, home=rebuilt)
    assert five.status(home=rebuilt)["problems"] == five.status()["problems"]

    new = five.start_node()
    assert "n1 has lost its seat" in five.hermes("node", "replace", "n5", new.address, new.token, *FOR_GOOD).stderr
    assert "n1 has lost its seat" in five.refused("node", "remove", "n4", *FOR_GOOD)  # 3-of-4 needs all four
    five.hermes("node", "remove", "n1", *FOR_GOOD)
    wait_until(lambda: five.problems() == "", "a whole cluster", PATIENCE)
    five.assert_signs()


def test_a_new_split_gives_back_the_seats_of_a_cluster_that_has_too_few_shares(watched):
    reshare(watched)
    for node in watched.nodes[1:]:
        erase_key_state(node)
    watched["n1"].restart()
    wait_until(lambda: all(node.seat_lost() for node in watched.nodes[1:]), "two lost seats", PATIENCE)
    assert "cannot sign" in watched.problems()

    watched.hermes("split", watched.original, "--name", "web", "--replace", *FOR_GOOD)
    reshare(watched)
    assert watched.problems() == ""
    keep_only(watched, watched["n3"])
    watched.assert_signs()


def test_no_crash_and_no_single_damaged_file_costs_a_seat(prefix, tmp_path):
    with WatchedSite(prefix, tmp_path, options=["--refresh", "1s"]) as site:
        for number, step in enumerate(STEPS):
            (site.faults / f"any.{step}").touch()
            [node] = wait_until(lambda: [n for n in site.nodes if n.process.poll() is not None], step, PATIENCE)
            node.start()
            site.wait_for_refresh()
            if number < 2:
                node.stop()
                node.key_files()[number].write_bytes(b"")
                node.start()
        for node in site.nodes:
            assert not node.seat_lost() and "alarm" not in node.output()
