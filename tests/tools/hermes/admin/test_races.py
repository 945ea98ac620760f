"""What a command has done stays done, whatever other admins, their clocks and returning nodes do."""

import random
import shutil
from collections import Counter, defaultdict

import pytest
from support.nodes import WatchedSite
from support.stalling import Stalled, at_every_step

DAY = 86400


def grants(cluster):
    return {grant["client"]: grant for grant in cluster.key_status()["grants"]}


@pytest.fixture
def bob(cluster, key_file):
    home = cluster.add_admin("bob")
    cluster.status(home=home)
    return home


def test_a_grant_and_a_revocation_at_once_both_hold(cluster, bob, signs, tmp_path):
    def race(step):
        stolen, fresh = cluster.grant("web", f"thief{step}"), tmp_path / f"{step}.key"
        words = ("grant", "web", f"new{step}", "--out", fresh, "--allow", "sign")
        grant = Stalled(cluster, step, *words, home=bob, clock_ahead=DAY)
        cluster.hermes("revoke", "web", f"thief{step}")
        assert grant.succeeds(), grant.errors
        assert signs(fresh) and not signs(stolen)
        return grant

    at_every_step(race)


def test_a_change_that_returns_with_its_node_undoes_no_later_one(cluster, bob):
    n1, n2, n3 = cluster.nodes
    half_delivered = []

    def race(step):
        cluster.hermes("grant", "web", "www", "--rate", 1000)
        widening = Stalled(cluster, step, "grant", "web", "www", "--rate", 2000, home=bob, clock_ahead=step * DAY)
        n1.kill()
        n2.kill()
        failed = not widening.succeeds()
        half_delivered.append(failed and grants(cluster)["www"]["rate"] == 2000)
        n3.kill()
        n1.start()
        n2.start()
        cluster.hermes("grant", "web", "www", "--rate", 1)
        n3.start()
        assert grants(cluster)["www"]["rate"] == 1
        return widening

    at_every_step(race)
    assert any(half_delivered)


def test_a_reshare_does_not_bring_back_a_node_that_was_removed_meanwhile(cluster, bob):
    spare = cluster.add_node()

    def race(step):
        cluster.hermes("node", "add", spare.name, spare.address, spare.token)
        cluster.hermes("reshare", "web", "--nodes", "n1,n2,n3,n4")
        reshare = Stalled(cluster, step, "reshare", "web", "--refresh", f"{step}h", home=bob, clock_ahead=DAY)
        cluster.hermes("node", "remove", spare.name)
        assert reshare.succeeds(), reshare.errors
        key = cluster.key_status()
        assert (key["members"], key["refresh_seconds"]) == (["n1", "n2", "n3"], step * 3600)
        return reshare

    at_every_step(race, stride=3)


def test_adding_an_admin_does_not_bring_back_one_who_was_removed_meanwhile(cluster, bob):
    root = ("--root-key", cluster.home / "root.key")

    def race(step):
        cluster.add_admin("leaver")
        monitor = ("--monitor", cluster.folder / f"monitor{step}")
        adding = Stalled(cluster, step, "admin", "add", f"m{step}", *monitor, *root, home=bob, clock_ahead=DAY)
        cluster.hermes("admin", "remove", "leaver")
        assert adding.succeeds(), adding.errors
        names = [admin["name"] for admin in cluster.status()["admins"]]
        assert f"m{step}" in names and "leaver" not in names
        shutil.rmtree(cluster.folder / "leaver")
        return adding

    at_every_step(race, stride=2)


def test_of_two_splits_under_one_name_exactly_one_succeeds_and_keeps_its_key(cluster, bob):
    keys = [cluster.new_key(name) for name in ("first", "second")]

    def race(step):
        options = ("--name", "rival", "--threshold", 2)
        first = Stalled(cluster, step, "split", keys[0], *options, home=bob)
        second = cluster.hermes("split", keys[1], *options, check=False).returncode == 0
        assert first.succeeds() != second, first.errors
        key_file = cluster.grant("rival")
        assert cluster.signature(key_file) == cluster.signature(keys[second])
        cluster.hermes("delete", "rival", "--yes", "--force")
        key_file.unlink()
        return first

    at_every_step(race, stride=2)


def test_a_deletion_that_starts_again_spares_the_next_key_of_that_name(cluster, bob):
    def race(step):
        name = f"key{step}"
        keygen = ("keygen", "--name", name, "--threshold", 2)
        cluster.hermes(*keygen)
        deletion = Stalled(cluster, step, "delete", name, "--yes", home=bob)
        made = cluster.hermes(*keygen, check=False).returncode == 0
        assert deletion.succeeds(), deletion.errors
        assert [key["name"] for key in cluster.status()["keys"]].count(name) == made
        return deletion

    at_every_step(race, stride=2)


def test_a_failed_reshare_does_not_bring_in_a_node_that_was_removed_since(prefix, tmp_path):
    with WatchedSite(prefix, tmp_path) as site:
        n1, n2, n3 = site.nodes
        bob, spare = site.add_admin("bob"), site.add_node()
        site.status(home=bob)
        site.hermes("node", "add", spare.name, spare.address, spare.token, home=bob)
        for node in (n1, n2):
            node.fault("full").touch()
        assert "confirmed the change" in site.refused("reshare", "web", "--nodes", "n1,n2,n3,n4", home=bob)
        n3.kill()
        spare.kill()
        for node in (n1, n2):
            node.fault("full").unlink()
        site.hermes("node", "remove", "n4")
        n3.start()
        assert site.key_status()["members"] == ["n1", "n2", "n3"]


def test_a_full_disk_does_not_hold_up_a_revocation(prefix, tmp_path):
    with WatchedSite(prefix, tmp_path, 3, 3) as site:
        site["n3"].fault("full").touch()
        site.hermes("revoke", "web", "www")
        assert site.key_status()["clients"] == []


def test_a_split_gives_no_share_to_a_node_that_was_removed_meanwhile(cluster, bob):
    spare, key = cluster.add_node(), cluster.new_key()

    def race(step):
        cluster.hermes("node", "add", spare.name, spare.address, spare.token)
        cluster.hermes("reshare", "web", "--nodes", "n1,n2,n3,n4")
        cluster.hermes("node", "add", spare.name, spare.address, spare.token, home=bob)
        cluster.status(home=bob)
        split = Stalled(cluster, step, "split", key, "--name", "new", "--threshold", 2, home=bob)
        removed = cluster.hermes("node", "remove", spare.name, check=False).returncode == 0
        if split.succeeds():
            assert not (removed and "n4" in cluster.key_status("new")["members"])
        cluster.hermes("delete", "new", "--yes")
        return split

    at_every_step(race, stride=5)


def test_adding_an_admin_does_not_undo_a_recovery(cluster, key_file):
    n1, root = cluster["n1"], ("--root-key", cluster.home / "root.key")

    def race(step):
        adding = Stalled(cluster, step, "admin", "add", f"m{step}", "--monitor", cluster.folder / f"monitor{step}")
        heir = ("--name", f"heir{step}", "--no-passphrase")
        cluster.hermes("recover", n1.name, n1.address, n1.token, *root, *heir, home=cluster.folder / f"heir{step}")
        assert adding.succeeds(), adding.errors
        assert {f"m{step}", f"heir{step}"} <= {admin["name"] for admin in cluster.status()["admins"]}
        return adding

    at_every_step(race, stride=4)


def test_without_keys_the_admin_list_still_takes_most_nodes(cluster):
    cluster.add_admin("leaver")
    cluster["n2"].kill()
    cluster["n3"].kill()
    assert "most of the 3 nodes, and only 1" in cluster.refused("admin", "remove", "leaver")
    cluster["n2"].start()
    cluster.hermes("admin", "remove", "leaver")


def test_a_key_that_all_nodes_have_lost_keeps_its_name_until_it_is_deleted(cluster, key_file):
    for node in cluster.nodes:
        node.start_afresh()
    for node in cluster.nodes:
        cluster.hermes("node", "set", node.name, node.token, "--force")
    keygen = ("keygen", "--name", "web", "--threshold", 2)
    assert "already has the name web" in cluster.refused(*keygen)
    assert "--force" in cluster.refused("delete", "web", "--yes")
    cluster.hermes("delete", "web", "--yes", "--force")
    cluster.hermes(*keygen)
    [key] = cluster.status()["keys"]
    assert (key["holders"], key["clients"]) == (["n1", "n2", "n3"], [])


class Registers:
    """Each subject must end as its last successful command left it, or as one did that had not ended before that."""

    def __init__(self):
        self.running = {}
        self.successes = Counter()
        self._possible = defaultdict(lambda: {(None, 0)})  # values, with the tick at which their command ended

    def finish(self, home, tick):
        command, kind, subject, outcomes, started = self.running.pop(home)
        if command.succeeds():
            self.successes[kind] += 1
            self._possible[subject] = {(value, ended) for value, ended in self._possible[subject] if ended > started}
            outcomes = outcomes[:1]
        self._possible[subject] |= {(value, tick) for value in outcomes}

    def check(self, found):
        for subject in {*self._possible, *found}:
            allowed = {value for value, _ in self._possible[subject]}
            allowed.update(*(outcomes for _, _, other, outcomes, _ in self.running.values() if other == subject))
            assert found.get(subject) in allowed, subject


def observe(cluster):
    status = cluster.status()
    keys = {key["name"]: key for key in status["keys"]}
    return {
        **{f"client {grant['client']}": grant["rate"] for grant in keys["web"]["grants"]},
        **{f"monitor {admin['name']}": True for admin in status["admins"] if admin["role"] == "monitor"},
        **{f"key {name}": True for name in keys if name != "web"},
        **({"period": keys["web"]["refresh_seconds"] / 3600} if keys["web"]["refresh_seconds"] > 60 else {}),
    }


def random_command(cluster, chance, tick, spare_key):
    """Its words, what it changes, and the value that it leaves, followed by any others that a failure may leave."""
    client, root, briefly = chance.choice("ab"), ("--root-key", cluster.home / "root.key"), ("--wait", "1s")
    grant = ("grant", "web", client, "--rate", tick, "--replace", "--out", cluster.folder / f"{tick}.key")
    return chance.choice(
        [
            *[(grant, f"client {client}", [tick, None])] * 3,
            *[(("revoke", "web", client), f"client {client}", [None])] * 2,
            (("reshare", "web", "--refresh", f"{tick}h", *briefly), "period", [tick]),
            (("split", spare_key, "--name", "spare", "--threshold", 2, *briefly), "key spare", [True]),
            (("delete", "spare", "--yes"), "key spare", [None]),
            (("admin", "add", "m", "--monitor", cluster.folder / f"monitor{tick}", *root), "monitor m", [True]),
            (("admin", "remove", "m", *root), "monitor m", [None]),
        ]
    )


@pytest.mark.parametrize("seed", [1, 2])
def test_random_commands_from_three_folders_against_nodes_that_come_and_go(cluster, bob, seed):
    chance, registers, spare_key = random.Random(seed), Registers(), cluster.new_key("spare")
    stale = shutil.copytree(cluster.home, cluster.folder / "stale")
    clocks = {cluster.home: 0, bob: 30 * DAY, stale: -30 * DAY}
    down, stalls = set(), 0

    for tick in range(1, 250):
        home, node = chance.choice(list(clocks)), chance.choice(cluster.nodes)
        if chance.random() < (0.6 if node in down else 0.07):
            (node.start if node in down else node.kill)()
            down ^= {node}
        if home in registers.running:
            registers.finish(home, tick)
            if len(down) < 2:
                registers.check(observe(cluster))
            continue
        words, subject, outcomes = random_command(cluster, chance, tick, spare_key)
        command = Stalled(cluster, chance.randrange(1, 30), *words, home=home, clock_ahead=clocks[home])
        registers.running[home] = (command, words[0], subject, outcomes, tick)
        stalls += command.stopped

    for node in down:
        node.start()
    for home in list(registers.running):
        registers.finish(home, tick + 1)
    registers.check(observe(cluster))
    assert stalls > 10 and set(registers.successes) == {"grant", "revoke", "reshare", "split", "delete", "admin"}
