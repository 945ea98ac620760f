import re

from support.processes import wait_until


def check(cluster, *options, **keywords):
    result = cluster.hermes("status", "--check", *options, check=False, **keywords)
    return result.returncode, result.stdout


def test_status_follows_a_cluster_down_and_up(cluster, key_file):
    cluster.hermes("reshare", "web")
    key = cluster.key_status()
    assert {
        field: key[field] for field in ("threshold", "epoch", "holders", "clients", "spare", "unerased", "paused")
    } == {
        "threshold": 2,
        "epoch": 1,
        "holders": ["n1", "n2", "n3"],
        "clients": ["www"],
        "spare": 1,
        "unerased": [],
        "paused": None,
    }
    assert 0 <= key["epoch_age_seconds"] < 60
    assert check(cluster) == (
        0,
        "HERMES OK - every key is held by all of its nodes | nodes_up=3;;;0;3 keys=1 problems=0\n",
    )

    cluster["n2"].stop()
    key = cluster.key_status()
    assert (key["holders"], key["spare"], key["unerased"]) == (["n1", "n3"], 0, ["n2"])
    assert key["paused"] == "it takes 3 nodes, and these do not answer: n2"
    assert [node["reachable"] for node in cluster.status()["nodes"]] == [True, False, True]
    code, text = check(cluster)
    assert (code, text.startswith("HERMES CRITICAL - key web has no spare node left")) == (2, True)
    text = cluster.hermes("status", "web").stdout
    for line in (
        "Node n2 at .*: DOWN",
        "epoch +1, made .* ago",
        "holders +n1, n3",
        "spare +0",
        "unerased +n2",
        "PAUSED",
    ):
        assert re.search(line, text)

    cluster["n3"].freeze()
    code, text = check(cluster, "--timeout", "4s")  # n1 has to answer within it
    assert (code, text.startswith("HERMES CRITICAL - key web cannot sign")) == (2, True)
    cluster["n3"].kill()
    cluster["n1"].stop()
    assert (check(cluster)[0], cluster.key_status()["epoch"]) == (2, None)

    for node in cluster.nodes:
        node.start()
    assert check(cluster)[0] == 0


def test_a_node_without_a_share_is_no_holder_and_then_learns_that_its_seat_is_lost(cluster, original):
    blank = cluster["n3"].snapshot()
    cluster["n3"].start()
    cluster.split(original, "web", 2, "--refresh", "1h")
    cluster["n3"].restore(blank)
    cluster["n3"].start()
    assert all(node["reachable"] for node in cluster.status()["nodes"])
    assert cluster.key_status()["holders"] == ["n1", "n2"]
    assert check(cluster)[0] == 2 and "seat" not in cluster.problems()
    cluster["n1"].restart()
    wait_until(lambda: "critical: node n3 has lost its seat" in cluster.problems(), "n3 to hear of the key")
    assert cluster.key_status()["holders"] == ["n1", "n2"]


def test_expiry_is_announced_and_then_critical(cluster, key_file):
    cluster.hermes("grant", "web", "www", "--expires", "20d")
    assert check(cluster)[0] == 0
    code, text = check(cluster, "--warn-expiry", "30d")
    assert code == 1
    assert re.search("client www for key web expires at .*hermes grant web www --expires", text)
    cluster.hermes("grant", "web", "www", "--expires", "2s")
    wait_until(lambda: check(cluster)[0] == 2, "the grant to expire")
    assert "give a new --expires" in cluster.refused("grant", "web", "www", "--out", key_file)


def test_a_check_that_cannot_run_is_unknown(folder_only, tmp_path):
    code, text = check(folder_only, home=tmp_path / "none")
    assert (code, text.startswith("HERMES UNKNOWN - there is no admin folder")) == (3, True)
