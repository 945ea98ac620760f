"""The client library in a threaded process, against real nodes that change under it."""

import pytest
from support.cluster import Cluster
from support.paths import SAMPLES
from support.processes import wait_until
from support.signing import signing


@pytest.fixture
def cluster(prefix, tmp_path):
    with Cluster(prefix, tmp_path) as made:
        made.split(SAMPLES / "keys" / "rsa-2048.pem", "web", 2, "--refresh", "1s")
        yield made


def test_signing_goes_on_while_each_node_hangs_and_is_killed(cluster):
    with signing(cluster.grant()) as goes_on:
        for node in cluster.nodes:
            node.freeze()
            goes_on()
            node.kill()
            goes_on()
            node.start()
            cluster.wait_for_holders(["n1", "n2", "n3"])


def test_signing_goes_on_through_refreshes_a_new_threshold_and_all_new_nodes(cluster):
    with signing(cluster.grant()) as goes_on:
        wait_until(lambda: cluster.key_status()["epoch"] >= 2, "two refreshes")
        for old in list(cluster.nodes):
            new = cluster.start_node()
            cluster.hermes("node", "replace", old.name, new.address, new.token)
            old.stop()
            goes_on()
        cluster.add_node()
        cluster.add_node()
        # The usual quorum lets a refresh leave out a node that is half a second late, but each survivor is needed.
        cluster.hermes("reshare", "web", "--threshold", "3", "--quorum", "5", "--nodes", "n1,n2,n3,n7,n8")
        goes_on()
        cluster["n4"].kill()
        cluster["n5"].kill()
