"""The admin's half of `hermes adopt`, against a server that says what a test likes, and `node add FILE`.

tests/deploy/test_adopt.py has the real server."""

import base64
import json
import os
import re
import sys

import pytest
from hermes_adopt.admin.plan import key_name
from support.cluster import Cluster
from support.processes import wait_until
from support.terminal import converse

# Stands in for ssh. It records its arguments and the requests, and answers each from a table.
SSH = f"""#!{sys.executable}
import json, os, sys
answers, log = json.loads(os.environ["ANSWERS"]), open(os.environ["REQUESTS"], "w", buffering=1)
print(json.dumps(sys.argv[1:]), file=log)
print("\\x1b[2J", file=sys.stderr, flush=True)
print("Welcome!\\nhermes adopt 1", flush=True)
for line in sys.stdin:
    log.write(line)
    os.system(answers.pop("meanwhile", ":"))
    print(json.dumps({{"result": answers.get(json.loads(line)["do"], {{}})}}), flush=True)
"""
SITE = {
    **{"name": "example.org", "domains": ["example.org"], "key_type": "p256", "bits": 256, "fingerprint": "00"},
    **{"pins_key": False, "challenge": "webroot", "key": None, "interrupted": False, "claims": {}, "delivered": []},
    **{"servers": [], "handshakes": 0, "refusals": [], "has_whole_key": True, "readers": "", "hooks": []},
}


@pytest.fixture
def adopt(tmp_path):
    (tmp_path / "ssh").write_text(SSH)
    (tmp_path / "ssh").chmod(0o755)

    def against(cluster, sites, *words, **answers):
        """The result has the arguments of ssh, and the requests by name."""
        answers = json.dumps({"survey": [[SITE | site for site in sites], {}], **answers})
        variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "ANSWERS": answers, "REQUESTS": tmp_path / "requests"}
        done = cluster.hermes("adopt", *words, env=os.environ | variables, check=False)
        done.ssh, *requests = map(json.loads, (tmp_path / "requests").read_text().splitlines())
        done.requests = {request["do"]: request["with"] for request in requests}
        batches = [request["with"]["parcels"] for request in requests if request["do"] == "deliver"]
        done.parcels = {name: parcel for batch in batches for name, parcel in batch.items()}
        return done

    return against


def names(cluster):
    return sorted(key["name"] for key in cluster.status()["keys"])


def test_names_stay_text_and_the_key_files_share_a_credential(cluster, adopt):
    odd = "a b;$(touch x)\x1b[2J"
    done = adopt(
        cluster,
        [{}, {"name": odd}, {"name": "tenant", "readers": "0:33"}],
        "--client",
        "www",
        "--",
        "-oProxyCommand=x",
        "example.org",
        odd,
    )
    assert done.returncode == 0, done.stderr
    assert done.ssh[-3:-1] == ["--", "-oProxyCommand=x"] and "example" not in done.ssh[-1]
    assert "\x1b" not in done.stdout + done.stderr
    assert names(cluster) == [key_name(odd, "www", 1), "example.org@www", "tenant@www"]

    def credential(pem):
        der = base64.b64decode("".join(pem.splitlines()[1:-1]))
        return der[der.rindex(b"\x03www") :][:68]

    credentials = {name: credential(file) for name, (_, file, _) in done.parcels.items()}
    assert credentials["example.org"] == credentials[odd] != credentials["tenant"]
    assert not list(cluster.home.glob("outbox*"))


def test_a_run_that_waited_for_another_admin_s_sees_that_one_s_keys(cluster, adopt):
    hermes = cluster.program("hermes")
    other = (
        f"{hermes} keygen --type p256 --name a@www --threshold 2 && {hermes} grant a@www www --out {cluster.folder}/a"
    )
    moved = {"name": "a", "key": "a@www", "claims": {"a@www": "new p256 256 example.org"}}
    done = adopt(cluster, [moved], "www", meanwhile=f"({other}) </dev/null >&2")
    assert (done.returncode, done.stdout) == (0, "a: on the split key a@www already\n")


def test_a_server_cannot_get_or_harm_the_keys_of_another(cluster, adopt):
    adopt(cluster, [{}], "bank")
    claim = {"claims": {"example.org@bank": "new p256 256 example.org"}}
    greedy = adopt(cluster, [claim, {"name": "example.org@bank"}, {"name": "b", "domains": ["b\0--name=x"]}], "www")
    assert "b: FAILED: a name holds a zero byte" in greedy.stdout
    assert all(key.endswith("@www") for key, _, _ in greedy.parcels.values())
    assert "another --client" in greedy.stderr
    assert cluster.key_status("example.org@bank")["clients"] == ["bank"]

    namesake = adopt(cluster, [{}], "root@bank")
    assert namesake.returncode == 1 and "this server has no record" in namesake.stdout
    assert "claim" not in namesake.requests


def test_a_pinned_key_is_kept_and_one_that_cannot_be_split_is_refused(cluster, adopt, original):
    sites = [{"pins_key": True, "key_type": "rsa", "bits": 2048}, {"name": "b", "pins_key": True, "key_type": "P-384"}]
    done = adopt(cluster, sites, "www", old_key=original.read_text())
    assert done.returncode == 1 and "cannot split its key (P-384" in done.stdout
    key_file = cluster.folder / "kept.key"
    key_file.write_text(done.parcels["example.org"][1])
    cluster.hermes("grant", "example.org@www", "www", "--allow", "sign")
    assert cluster.signature(key_file) == cluster.signature(original)


def test_keys_are_made_in_protected_memory_after_a_prompt(prefix, tmp_path, adopt, quick_hashing, monkeypatch):
    """The prompt is OpenSSL's, and its memory can be protected only before it starts."""
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("ANSWERS", json.dumps({"survey": [[SITE], {}]}))
    monkeypatch.setenv("REQUESTS", str(tmp_path / "requests"))
    with Cluster(prefix, tmp_path / "cluster", passphrase="secret") as cluster:
        command = (cluster.program("hermes"), "--home", cluster.home, "adopt", "www", "--type", "rsa")
        code, shown = converse(command, ("Passphrase for the admin key", "secret"))
        assert (code, names(cluster)) == (0, ["example.org@www"]) and "warning" not in shown


def test_a_warning_of_the_commands_that_it_runs_is_shown_once(cluster, adopt):
    hermes, unlocked = cluster.program("hermes"), cluster.folder / "unlocked"
    without_privilege = "setpriv --bounding-set=-ipc_lock" if os.geteuid() == 0 else ""
    unlocked.write_text(f'#!/bin/sh\nexec {without_privilege} prlimit --memlock=0 {hermes} "$@"\n')
    unlocked.chmod(0o755)
    cluster.program = lambda _: unlocked
    done = adopt(cluster, [{}, {"name": "b"}], "www", "--type", "rsa")
    assert done.returncode == 0 and done.stderr.count("warning: the key is in memory that can be swapped out") == 1


def test_an_earlier_run_s_key_is_taken_up_only_for_the_same_names_and_a_standing_grant(cluster, adopt):
    def again(earlier, **changes):
        key, recipe = earlier.requests["claim"]["claims"]["example.org"]
        return adopt(cluster, [{"claims": {key: recipe}, "delivered": [key], **changes}], "www")

    first = adopt(cluster, [{}], "www")
    assert again(first).parcels == {}
    wider = again(first, domains=["example.org", "shop.example.org"])
    assert names(cluster) == [wider.parcels["example.org"][0]] == ["example.org@www@2"]
    cluster.hermes("revoke", "--all", "www")
    again(wider, domains=["example.org", "shop.example.org"])
    assert names(cluster) == ["example.org@www@3"]


def test_new_keys_keep_the_terms_and_spare_a_pinned_key(cluster, adopt):
    adopt(cluster, [{}], "www")
    cluster.hermes("grant", "example.org@www", "www", "--from", "192.0.2.0/24", "--rate", "9", "--expires", "30d")
    before = cluster.key_status("example.org@www")["grants"]
    kept = {"key": "example.org@www", "claims": {"example.org@www": "kept 00 example.org"}, "has_whole_key": False}
    for option in ("--new-keys", "--undo"):
        refused = adopt(cluster, [kept], "www", option)
        assert refused.returncode == 1 and "give --unpin" in refused.stdout
    assert names(cluster) == ["example.org@www"]

    adopt(cluster, [kept], "www", "--new-keys", "--unpin")
    assert [(key["name"], key["grants"]) for key in cluster.status()["keys"]] == [("example.org@www@2", before)]


def test_a_moved_site_that_is_not_served_is_told_why_and_what_to_do(cluster, adopt):
    def moved(name, **more):
        return {"name": name, "key": f"{name}@www", "claims": {f"{name}@www": "new p256 256 example.org"}, **more}

    adopt(cluster, [{"name": name} for name in ("revoked", "expired", "idle")], "www")
    cluster.hermes("grant", "expired@www", "www", "--expires", "1s")
    cluster.hermes("revoke", "revoked@www", "www")
    wait_until(lambda: "expired at" in cluster.problems(), "the grant to expire")
    sites = [moved("served", handshakes=2), *map(moved, ("revoked", "expired", "lost", "lost2", "idle"))]
    done = adopt(cluster, sites, "www")
    assert done.returncode == 1 and done.requests["try_signing"] == {"names": ["idle"]}
    assert re.findall(r"(?m)^(\w+): on the split key \S+ already", done.stdout) == ["served", "idle"]
    for once in (
        "revoked: FAILED: the grant of www for its key revoked@www has been revoked",
        "If you trust the server again, run 'hermes adopt www NAME... --new-keys'",
        "expired: FAILED: the grant of www for its key expired@www expired at",
        "hermes grant --all www --expires",
        "lost: FAILED: the nodes do not have its key lost@www",
        "if the key is lost for good",
    ):
        assert done.stdout.count(once) == 1, done.stdout

    done = adopt(cluster, [moved("idle")], "www", try_signing={"idle": "the doctor's words"})
    assert (done.returncode, done.stdout) == (1, "idle: FAILED: the doctor's words\n")

    for node in ("n2", "n3"):
        cluster[node].stop()
    done = adopt(cluster, [{**moved("idle"), "key": None}, {**moved("expired"), "key": None}], "www", "--undo")
    (warning,) = (line for line in done.stderr.splitlines() if "warning" in line)
    assert "idle@www, expired@www" in warning and "'hermes delete KEY --force'" in warning
    assert "forget" not in done.requests

    done = adopt(cluster, [{**moved("unseen"), "key": None}], "www", "--undo")
    assert "n2, n3 may still hold unseen@www" in done.stderr and "forget" not in done.requests


@pytest.mark.parametrize("words", [[], ["--undo"], ["--finish"], ["--new-keys"]])
def test_an_unreadable_record_is_reported_in_each_kind_of_run(folder_only, adopt, words):
    done = adopt(folder_only, [], "www", *words, survey=[[], {"a": "it is damaged"}], finish=[[], {}])
    assert done.returncode == 1 and "a: FAILED: it is damaged" in done.stdout


def test_a_site_that_cannot_be_put_back_holds_up_no_other(cluster, adopt):
    done = adopt(cluster, [{"name": "stuck", "interrupted": True}, {}], "www", recover={"stuck": "why"})
    assert done.returncode == 1 and "putting it back failed: why" in done.stdout
    assert list(done.requests["move"]["keys"]) == ["example.org"]


def test_nothing_is_begun_while_a_node_is_down(cluster, adopt):
    cluster["n3"].stop()
    done = adopt(cluster, [{}], "www")
    assert done.returncode == 1 and "these nodes do not answer: n3" in done.stderr
    assert list(done.requests) == ["survey"]


@pytest.mark.parametrize(
    "words", [[], ["www", "--undo", "--finish"], ["www", "--keep-key", "--type", "rsa"], ["www", "--undo", "--nodes=a"]]
)
def test_wrong_usage(folder_only, words):
    folder_only.refused("adopt", *words, code=2)


def test_any_certificate_gets_a_valid_name_of_its_own():
    certificates = ["a", "-a", "a b", "a-b", "a@www", "ä", "ö", "x" * 253, "x" * 252 + "y"]
    keys = [key_name(name, "c" * 40, generation) for name in certificates for generation in (1, 999)]
    assert len(set(keys)) == len(keys)
    assert all(re.fullmatch(r"[A-Za-z0-9][\w.@-]{0,62}", key, re.ASCII) for key in keys)


def test_nodes_are_added_from_a_file_with_one_passphrase(prefix, tmp_path):
    with Cluster(prefix, tmp_path / "cluster", nodes=0, passphrase="secret") as cluster:
        lines = [
            f" {node.name}\t{node.address}  {node.token} " for node in (cluster.start_node(), cluster.start_node())
        ]
        file = tmp_path / "nodes.txt"
        file.write_text(f"{lines[0]}\nn9 127.0.0.1:1\n")
        assert '"n9" is not NAME HOST:PORT TOKEN' in cluster.refused("node", "add", file, *cluster.unlock)
        assert cluster.status()["nodes"] == []

        file.write_bytes("\ufeff# nodes\r\n\r\n{}# the first\r\n{}".format(*lines).encode())
        cluster.hermes("node", "add", file, "--passphrase-file", "/dev/stdin", input="secret\n")  # good for one reading
        assert [node["name"] for node in cluster.status()["nodes"]] == ["n1", "n2"]
        cluster.refused("node", "add", "n3", code=2)
