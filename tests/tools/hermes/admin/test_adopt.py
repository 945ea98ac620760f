"""The admin's half of `hermes adopt`, against a server that says what a test likes, and `node add FILE`.

tests/deploy/test_adopt.py has the real server."""

import base64
import json
import os
import re
import sys

import pytest
from hermes_adopt.admin.plan import key_name
from hermes_adopt.server.lineage import parse_settings
from support.cluster import Cluster

# Stands in for ssh. It records its arguments and the requests, and answers each from a table.
SSH = f"""#!{sys.executable}
import json, os, sys
answers, log = json.loads(os.environ["ANSWERS"]), open(os.environ["REQUESTS"], "w", buffering=1)
print(json.dumps(sys.argv[1:]), file=log)
print("Welcome!\\nhermes adopt 1", flush=True)
for line in sys.stdin:
    log.write(line)
    print(json.dumps({{"result": answers.get(json.loads(line)["do"], {{}})}}), flush=True)
"""
SITE = {
    **{"name": "example.org", "domains": ["example.org"], "key_type": "p256", "bits": 256, "fingerprint": "00"},
    **{"pins_key": False, "challenge": "webroot", "key": None, "interrupted": False, "claims": {}, "delivered": []},
    **{"servers": [], "handshakes": 0, "refusals": []},
}


@pytest.fixture
def adopt(tmp_path):
    (tmp_path / "ssh").write_text(SSH)
    (tmp_path / "ssh").chmod(0o755)

    def against(cluster, sites, *words, **answers):
        """The result has the arguments of ssh, and the requests by name."""
        answers = json.dumps({"survey": [SITE | site for site in sites], **answers})
        variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "ANSWERS": answers, "REQUESTS": tmp_path / "requests"}
        done = cluster.hermes("adopt", *words, env=os.environ | variables, check=False)
        done.ssh, *requests = map(json.loads, (tmp_path / "requests").read_text().splitlines())
        done.requests = {request["do"]: request["with"] for request in requests}
        return done

    return against


def names(cluster):
    return sorted(key["name"] for key in cluster.status()["keys"])


def test_names_stay_text_and_the_key_files_share_a_credential(cluster, adopt):
    odd = "a b;$(touch x)\x1b[2J"
    done = adopt(cluster, [{}, {"name": odd}], "--client", "www", "--", "-oProxyCommand=x", "example.org", odd)
    assert done.returncode == 0, done.stderr
    assert done.ssh[-3:-1] == ["--", "-oProxyCommand=x"] and "example" not in done.ssh[-1]
    assert "\x1b" not in done.stdout + done.stderr
    assert names(cluster) == [key_name(odd, "www", 1), "example.org@www"]

    def credential(pem):
        der = base64.b64decode("".join(pem.splitlines()[1:-1]))
        return der[der.rindex(b"\x03www") :][:68]

    assert len({credential(file) for _, file, _ in done.requests["deliver"]["parcels"].values()}) == 1
    assert not list(cluster.home.glob("outbox*"))


def test_a_server_cannot_get_or_harm_the_keys_of_another(cluster, adopt):
    adopt(cluster, [{}], "bank")
    claim = {"claims": {"example.org@bank": "new p256 256"}}
    greedy = adopt(cluster, [claim, {"name": "example.org@bank"}, {"name": "b", "domains": ["b\0--name=x"]}], "www")
    assert "b: FAILED: a name holds a zero byte" in greedy.stdout
    assert all(key.endswith("@www") for key, _, _ in greedy.requests["deliver"]["parcels"].values())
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
    key_file.write_text(done.requests["deliver"]["parcels"]["example.org"][1])
    cluster.hermes("grant", "example.org@www", "www", "--allow", "sign")
    assert cluster.signature(key_file) == cluster.signature(original)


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


def test_a_webroot_is_not_taken_for_a_setting():
    text = "[renewalparams]\r\nrenew_hook = 'a, b'\r\n[[webroot_map]]\r\nreuse_key = /srv\r\n[more]\r\nx = 1\r\n"
    assert parse_settings(text) == {"renew_hook": "a, b", "x": "1"}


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
