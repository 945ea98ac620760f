"""Commands on all of a cluster's keys: status, grant --all, reshare --all and reissue."""

import itertools
import json
import re
import shutil

import pytest
from support.processes import wait_until
from support.site import KEYS
from support.stalling import Stalled, at_every_step

NAMES = ["ec", "mail", "web"]


@pytest.fixture
def many(cluster):
    """Three 2-of-3 keys, of both types."""
    for name, sample in zip(NAMES, ("p256", "rsa-2049", "rsa-2048"), strict=True):
        cluster.split(KEYS / f"{sample}.pem", name, 2, "--refresh", "1h")
    return cluster


def add_additive(cluster):
    cluster.split(KEYS / "rsa-2048-e3.pem", "every", None, "--refresh", "1h")


def terms(cluster, client="www"):
    return {
        key["name"]: {field: grant[field] for field in ("allow", "from", "expires", "rate")}
        for key in cluster.status()["keys"]
        for grant in key["grants"]
        if grant["client"] == client
    }


def working(cluster, folder):
    """The keys whose files in a folder can sign."""
    return sorted(path.stem for path in folder.glob("*.key") if cluster.signature(path))


def test_status_leads_with_what_is_wrong_and_says_it_once(many, tmp_path):
    many.hermes("grant", "--all", "www", "--out-dir", tmp_path / "www")
    text = many.hermes("status").stdout
    assert text.startswith("Nothing needs attention.\n")
    assert "1 key: P-256, threshold, 2 of n1, n2, n3\n  ec\n" in text and "Clients:\n  www (3 keys)\n" in text

    many.hermes("grant", "--all", "www", "--expires", "3d")
    many["n2"].stop()
    problems = many.hermes("status").stdout.split("\n\n")[0].splitlines()
    same = "  The same goes for 2 more keys: mail, web"
    starts = ["critical: key ec has no spare", same, "warning: node n2 does not answer"]
    starts += ["warning: refresh of key ec is paused", same, "warning: the grant of client www for key ec exp", same]
    assert [line[: len(start)] for line, start in zip(problems, starts, strict=True)] == starts

    check = many.hermes("status", "--check", check=False)
    assert (check.returncode, check.stdout.splitlines()[1:]) == (2, problems) and "problems=10" in check.stdout
    assert [problem["key"] for problem in many.status()["problems"][:4]] == [*NAMES, None]
    assert re.findall(r"(?m)^Key (\w+)", many.hermes("status", "--all").stdout) == NAMES
    assert re.findall(r"(?m)^Key (\w+)", many.hermes("status", "web", "ec").stdout) == ["web", "ec"]
    assert "key named wbe" in many.refused("status", "wbe")
    many.refused("status", "wbe", "--check", code=3)
    many.refused("status", "web", "--all", code=2)

    many["n2"].start()
    many.hermes("reshare", "mail", "--nodes", "n1,n3")
    many.hermes("revoke", "mail", "www")
    many["n2"].stop()
    assert many.hermes("status", "mail", "--check").stdout.startswith("HERMES OK")
    report = json.loads(many.hermes("status", "mail", "--json").stdout)
    assert [item["name"] for item in report["nodes"] + report["keys"]] == ["n1", "n3", "mail"]


def test_new_terms_for_all_go_only_to_the_keys_that_a_client_has(many, tmp_path):
    assert "give --out-dir" in many.refused("grant", "--all", "www", "--rate", 5)
    many.hermes("grant", "ec,web", "www", "--out-dir", tmp_path / "www")
    result = many.hermes("grant", "--all", "www", "--allow", "tls,decrypt", "--rate", 5)
    assert "key ec is granted without decrypt" in result.stderr
    assert {key: (set(its["allow"]), its["rate"]) for key, its in terms(many).items()} == {
        "ec": ({"tls"}, 5),
        "web": ({"tls", "decrypt"}, 5),
    }
    result = many.hermes("grant", "--all", "vault", "--allow", "decrypt", "--out-dir", tmp_path / "vault")
    assert "key ec is left out" in result.stderr
    assert sorted(terms(many, "vault")) == sorted(path.stem for path in (tmp_path / "vault").iterdir()) == NAMES[1:]


def test_a_grant_for_all_keeps_the_clients_limits_and_revocations(many, tmp_path):
    for key, rate in (("web", 7), ("mail", 8)):
        many.grant(key, "www", "--from", "127.0.0.0/8", "--expires", "2099-01-01", "--rate", rate)
    before = terms(many)
    words = ("grant", "--all", "www", "--out-dir", tmp_path / "www")
    assert "other grants differ in --rate" in many.refused(*words)
    assert terms(many) == before

    many.hermes("revoke", "mail", "www")
    remarks = many.hermes(*words).stderr
    assert "key mail is left out, since the client was revoked" in remarks and "key web gets no file" in remarks
    assert terms(many) == {"web": before["web"], "ec": {**before["web"], "allow": ["tls"]}}
    assert [path.name for path in (tmp_path / "www").iterdir()] == ["ec.key"]
    assert many.signature(many.folder / "web.www.key")

    many.hermes("revoke", "--all", "www")
    many.hermes(*words)
    assert sorted(terms(many)) == NAMES


def test_a_key_that_fails_hides_no_other_and_a_second_run_finishes(many, tmp_path):
    add_additive(many)
    folder, stolen = tmp_path / "www", tmp_path / "stolen"
    words = ("grant", "--all", "www", "--out-dir", folder, "--allow", "sign")
    many["n3"].stop()
    assert re.search(r"(?s)key every could be read from only 2.*failed for 1 of 4 keys", many.refused(*words))
    assert working(many, folder) == NAMES
    shutil.copytree(folder, stolen)

    many["n3"].start()
    many.hermes(*words)
    assert working(many, stolen) == NAMES and many.signature(folder / "every.key")

    many["n3"].stop()
    assert "may still work for 1 of 4 keys" in many.refused("reissue", "www", "--out-dir", folder)
    assert (working(many, stolen), working(many, folder)) == ([], NAMES)

    many["n3"].start()
    shutil.copy(folder / "every.key", stolen)
    many.hermes("reissue", "every", "www", "--out-dir", folder)
    assert (working(many, stolen), working(many, folder)) == ([], sorted([*NAMES, "every"]))


def test_reshare_for_all_moves_each_key_that_it_can(many):
    def shapes():
        return {key["name"]: (key["threshold"], len(key["holders"]), key["epoch"]) for key in many.status()["keys"]}

    add_additive(many)
    many.add_node()
    many.hermes("reshare", "--all", "--nodes", "n1,n2,n3,n4", "--threshold", 3, "--quorum", 3)
    assert shapes() == {"every": (4, 4, 1), **dict.fromkeys(NAMES, (3, 4, 1))}

    many["n4"].stop()
    result = many.hermes("reshare", "--all", check=False)
    assert result.returncode == 1 and re.findall(r"Key (\w+)", result.stdout) == NAMES
    assert re.search(r"(?s)additive key every takes 4.*failed for 1 of 4 keys", result.stderr)
    assert shapes() == {"every": (4, 3, 1), **dict.fromkeys(NAMES, (3, 3, 2))}

    many["n3"].stop()
    assert "The same goes for 2 more keys: mail, web" in many.refused("reshare", "--all")
    many.refused("reshare", "--all", "web", code=2)


def test_reissue_keeps_each_keys_terms_and_revives_nothing(many, tmp_path):
    add_additive(many)
    folder, stolen = tmp_path / "www", tmp_path / "stolen"
    many.hermes("grant", "ec,every,mail", "www", "--out-dir", folder, "--allow", "sign", "--from", "127.0.0.0/8")
    many.hermes("grant", "mail", "www", "--expires", "2s")
    many.hermes("grant", "web", "www", "--out", tmp_path / "linked", "--allow", "sign,decrypt", "--rate", 900)
    (folder / "web.key").symlink_to(tmp_path / "linked")
    other = many.grant("web", "other")
    many.hermes("revoke", "every", "www")
    wait_until(lambda: "expired" in many.problems(), "the grant to expire")
    shutil.copytree(folder, stolen)
    before = terms(many)

    assert "EXPIRED grant for key mail" in many.hermes("reissue", "www", "--out-dir", folder).stdout
    assert terms(many) == before and (folder / "web.key").is_symlink() and many.signature(other)
    assert working(many, folder) == ["ec", "web"]
    many.hermes("grant", "mail", "www", "--expires", "never")
    assert (working(many, stolen), working(many, folder)) == ([], NAMES)

    many.hermes("revoke", "--all", "www")
    assert "has no grant to reissue" in many.refused("reissue", "www", "--out-dir", folder)
    assert terms(many) == {}


def test_reissue_follows_a_credential_and_joins_no_two(many, tmp_path):
    folder, stolen = tmp_path / "www", tmp_path / "stolen"
    many.hermes("grant", "mail,web", "www", "--out-dir", folder, "--allow", "sign")
    many.hermes("grant", "ec", "www", "--out-dir", folder, "--allow", "sign")
    for _ in range(2):  # the second time after a reissue of all, which must have kept the credentials apart
        shutil.copytree(folder, stolen, dirs_exist_ok=True)
        assert "for 2 keys no longer work" in many.hermes("reissue", "web", "www", "--out-dir", folder).stdout
        assert (working(many, stolen), working(many, folder)) == (["ec"], ["ec", "mail", "web"])
        many.hermes("reissue", "www", "--out-dir", folder)


def test_reissue_follows_a_credential_that_the_named_key_has_given_up(many, tmp_path):
    folder, stolen = tmp_path / "www", tmp_path / "stolen"
    many.hermes("grant", "mail,web", "www", "--out-dir", stolen, "--allow", "sign")
    many.hermes("grant", "web", "www", "--out-dir", folder, "--replace")
    many.hermes("reissue", "web", "www", "--out-dir", folder)
    assert (working(many, stolen), working(many, folder)) == ([], ["mail", "web"])


def test_no_command_on_all_keys_succeeds_while_silent_nodes_may_hide_one(cluster, tmp_path):
    folder, stolen = tmp_path / "www", tmp_path / "stolen"
    reissue = ("reissue", "web", "www", "--out-dir", folder)
    cluster.split(KEYS / "rsa-2048.pem", "web", 2, "--refresh", "1h")
    far = [cluster.add_node(), cluster.add_node()]
    cluster.hermes("admin", "add", "nagios", "--monitor", tmp_path / "monitor")
    unaware = shutil.copytree(cluster.home, tmp_path / "unaware")
    cluster.split(KEYS / "rsa-2049.pem", "mail", 2, "--refresh", "1h", "--nodes", "n4,n5")
    ungranted = shutil.copytree(cluster.home, tmp_path / "ungranted")
    cluster.hermes("grant", "--all", "www", "--out-dir", stolen, "--allow", "sign")
    for node in far:
        node.stop()

    assert cluster.hermes("status", home=unaware).stdout.startswith("warning: node n4 does not answer")
    assert "key mail could be read from only 0" in cluster.refused(*reissue, home=ungranted)
    for words in (
        reissue,
        ("reissue", "www", "--out-dir", folder),
        ("reissue", "other", "--out-dir", folder),
        ("grant", "--all", "www", "--rate", 900),
        ("grant", "--all", "other", "--rate", 900),
        ("revoke", "--all", "other"),
        ("reshare", "--all"),
        ("admin", "remove", "nagios"),
    ):
        assert re.search("a key may have been missed.*n4: .*n5: ", cluster.refused(*words, home=unaware)), words
    assert "may have been missed" in cluster.hermes(*reissue, "--force", home=unaware).stderr

    for node in far:
        node.start()
    assert (working(cluster, stolen), working(cluster, folder)) == (["mail"], ["web"])
    cluster.hermes(*reissue, home=unaware)
    assert (working(cluster, stolen), working(cluster, folder)) == ([], ["mail", "web"])


def test_nodes_that_another_admin_has_replaced_hide_no_key(cluster, key_file):
    bob = cluster.add_admin("bob")
    cluster.status(home=bob)
    for dead in cluster.nodes[1:]:
        dead.stop()
        cluster.hermes("node", "replace", dead.name, cluster.add_node().name)
        cluster.hermes("node", "forget", dead.name)
    cluster.hermes("revoke", "--all", "www", home=bob)


def test_a_key_file_is_written_through_a_link(cluster, key_file, signs, tmp_path):
    link, target = tmp_path / "web.key", tmp_path / "target"
    link.symlink_to(target)
    assert "cannot follow the link" in cluster.refused("reissue", "www", "--out-dir", tmp_path)
    target.touch(0o644)
    cluster.hermes("reissue", "www", "--out-dir", tmp_path)
    assert link.is_symlink() and signs(target) and target.stat().st_mode & 0o777 == 0o600


def test_a_reissue_that_is_killed_is_finished_by_the_next(many, tmp_path):
    folder, stolen = tmp_path / "www", tmp_path / "stolen"
    many.hermes("grant", "mail,web", "www", "--out-dir", folder, "--allow", "sign", "--rate", 900)
    before = terms(many)
    for step in itertools.count(1, 3):
        shutil.copytree(folder, stolen, dirs_exist_ok=True)
        if not many.killed_at(step, "reissue", "www", "--out-dir", folder):
            break
        many.hermes("reissue", "www", "--out-dir", folder)
        assert (working(many, stolen), working(many, folder), terms(many)) == ([], ["mail", "web"], before)
    assert step > 5


def test_a_reissue_undoes_nothing_that_another_admin_does_meanwhile(many, tmp_path):
    bob = many.add_admin("bob")

    def race(step):
        client, stolen, fresh = f"www{step}", tmp_path / f"stolen{step}", tmp_path / f"fresh{step}"
        many.hermes("grant", "mail,web", client, "--out-dir", stolen, "--allow", "sign")
        reissue = Stalled(many, step, "reissue", client, "--out-dir", fresh, home=bob)
        many.hermes("revoke", "mail", client)
        many.hermes("grant", "--all", client, "--rate", 900)
        assert reissue.succeeds(), reissue.errors
        assert {key: its["rate"] for key, its in terms(many, client).items()} == {"web": 900}
        assert (working(many, stolen), working(many, fresh)) == ([], ["web"])
        return reissue

    at_every_step(race, stride=3)
