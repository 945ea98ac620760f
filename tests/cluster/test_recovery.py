"""Nodes that fall behind catch up with nobody's help. One that was emptied or restored waits for an admin."""

import shutil

from cluster.runbook import LOST_SEAT, give_new_identity
from support.nodes import PATIENCE, refusal
from support.processes import wait_until
from support.site import KEYS


def assert_signs_with(site, node):
    site.wait_for_refresh()
    next(other for other in site.nodes if other is not node).stop()
    site.assert_signs()


def test_a_node_that_was_down_catches_up_and_metrics_follow(watched):
    site, node, watcher = watched, watched["n3"], watched["n1"]
    site.hermes("reshare", "web", "--refresh", "1s")
    site.wait_for_refresh()
    node.kill()

    def paused_and_spare():
        return watcher.key_metric("refresh_paused"), watcher.key_metric("spare_holders")

    wait_until(lambda: paused_and_spare() == (1, 0), "refresh to pause", PATIENCE)
    assert watcher.get("/health")[0] == 200
    node.start()
    site.wait_for_refresh()
    wait_until(lambda: paused_and_spare() == (0, 1), "the metrics to recover", PATIENCE)


def test_a_node_that_missed_epochs_gets_a_new_share(refreshing):
    node, watcher = refreshing["n3"], refreshing["n1"]
    node.kill()
    refreshing.wait_for_refresh()
    wait_until(lambda: watcher.key_metric("unerased_members") == 1, "its old share to be counted", PATIENCE)
    node.start()
    assert_signs_with(refreshing, node)


def test_a_node_that_lost_all_but_its_identity_gets_everything_back_with_a_new_one(refreshing):
    node = refreshing["n3"]
    refreshing.wait_for_refresh()  # until then its seat rests on its identity
    node.kill()
    shutil.rmtree(node.state / "keys")
    for path in node.state.glob("admins.*"):
        path.unlink()
    node.start()
    node.wait_for_log(LOST_SEAT)
    for _ in range(2):
        refreshing.wait_for_refresh(*refreshing.nodes[:2])
    assert refreshing.ask(node) == {"no share": 1}

    give_new_identity(refreshing, node, node.state)
    assert_signs_with(refreshing, node)


def test_a_snapshot_brings_back_no_share_client_or_key(watched, tmp_path):
    site, node = watched, watched["n3"]
    site.split(KEYS / "rsa-3072.pem", "retired")
    retired, stolen = site.grant("retired", "www"), site.grant("web", "stolen")
    node.stop()
    shutil.copytree(node.state, tmp_path / "snapshot")
    node.start()
    site.hermes("revoke", "web", "stolen")
    site.hermes("delete", "retired", "--yes", "--force")
    site.hermes("reshare", "web")

    node.kill()
    shutil.rmtree(node.state)
    shutil.copytree(tmp_path / "snapshot", node.state)
    epoch = site.epoch()
    node.start()
    node.wait_for_log(LOST_SEAT)
    wait_until(lambda: node.metric("keys") == 1, "the deletion to arrive")
    wait_until(lambda: site.ask(node) == {"no share": 1}, "the old share to be erased")
    assert "revoked" in refusal(site.ask(node, key=stolen))
    for each in site.nodes:
        assert "deleted" in refusal(site.ask(each, key=retired))

    give_new_identity(site, node, node.state)
    site.wait_for_share(node, epoch + 1)
    assert "revoked" in refusal(site.ask(node, key=stolen))
    site["n1"].stop()
    site.assert_signs()


def test_the_key_survives_all_nodes_dying_in_a_refresh(refreshing):
    for step in ("prepared", "certified"):
        (refreshing.faults / f"any.{step}").touch()
        wait_until(lambda: any(node.process.poll() is not None for node in refreshing.nodes), step, PATIENCE)
        for node in refreshing.nodes:
            node.kill()
        for node in refreshing.nodes:
            node.start()
        refreshing.assert_signs()
        refreshing.wait_for_refresh()


def test_refresh_and_signing_go_on_around_a_frozen_node(refreshing):
    frozen, others = refreshing["n1"], refreshing.nodes[1:]
    epoch = refreshing.epoch()
    frozen.freeze()
    for node in others:
        refreshing.wait_for_share(node, epoch + 2)
    refreshing.assert_signs()
    frozen.thaw()
    assert_signs_with(refreshing, frozen)


def test_a_removed_node_erases_its_share(watched):
    site, removed = watched, watched["n1"]
    spare = site.start_node()
    site.hermes("node", "replace", "n1", spare.address, spare.token)
    wait_until(lambda: site.ask(removed) == {"no share": 1}, "the share to be erased")
    assert removed.metric("keys") == 0
