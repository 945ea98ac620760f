import re
import shutil

from support.cluster import Cluster
from support.paths import SAMPLES
from support.processes import run, wait_until


def grant_of(cluster, client="www"):
    return next(grant for grant in cluster.key_status()["grants"] if grant["client"] == client)


def test_a_new_client_may_sign_only_handshakes_and_an_existing_one_keeps_its_terms(cluster, key_file, signs):
    assert not signs(cluster.plain_grant("web", "new"))
    assert grant_of(cluster, "new")["allow"] == ["tls"]
    for options in ((), ("--rate", 100), ("--replace",)):
        assert signs(cluster.plain_grant("web", "www", *options))

    cluster.hermes("grant", "web", "www", "--allow", "tls")
    assert not signs(key_file)


def test_a_repeated_grant_keeps_the_credential_and_the_file_around_it(cluster, key_file, signs, tmp_path):
    assert key_file.stat().st_mode & 0o777 == 0o600
    deployed = shutil.copy(key_file, tmp_path / "deployed.key")
    key_file.write_text("kept by Ann\n" + key_file.read_text())
    key_file.chmod(0o640)
    cluster.plain_grant()
    assert key_file.read_text().startswith("kept by Ann\n")
    assert key_file.stat().st_mode & 0o777 == 0o640
    assert signs(deployed)
    assert signs(key_file)


def test_only_replace_ends_a_credential(cluster, key_file, signs, tmp_path):
    second = tmp_path / "second.key"
    assert "--replace" in cluster.refused("grant", "web", "www", "--out", second)
    assert not second.exists()
    cluster.hermes("grant", "web", "www", "--out", second, "--replace")
    assert signs(second)
    assert not signs(key_file)


def test_grant_overwrites_nothing_else(cluster, original, key_file, tmp_path):
    for path, expected in ((original, "not a key file"), (key_file, "another key or client")):
        before = path.read_bytes()
        assert expected in cluster.refused("grant", "web", "mail", "--out", path)
        assert path.read_bytes() == before
    assert "--out-dir" in cluster.refused("grant", "web", "mail", "--out", tmp_path)
    assert "missing" in cluster.refused("grant", "web", "mail", "--out", tmp_path / "missing" / "mail.key")
    assert cluster.key_status()["clients"] == ["www"]


def test_narrower_terms_do_not_count_while_the_absent_nodes_could_sign(prefix, original, tmp_path):
    with Cluster(prefix, tmp_path / "cluster", nodes=4) as cluster:
        cluster.split(original)
        cluster.grant()
        cluster["n3"].stop()
        cluster["n4"].stop()
        narrow = ("grant", "web", "www", "--from", "192.0.2.10")
        for _ in range(2):
            assert "only 2 of the 4 nodes" in cluster.refused(*narrow, "--force")
        cluster["n3"].start()
        cluster.hermes(*narrow)


def test_terms_reach_the_nodes_and_change_one_at_a_time(cluster, key_file, signs):
    terms = ("--allow", "sign,decrypt", "--from", "192.0.2.0/24,2001:db8::/32", "--expires", "2099-01-31", "--rate", 50)
    cluster.hermes("grant", "web", "www", *terms)
    expected = {
        "client": "www",
        "allow": ["sign", "decrypt"],
        "from": ["192.0.2.0/24", "2001:db8::/32"],
        "expires": "2099-01-31T00:00:00Z",
        "rate": 50,
        "granted_by": "admin",
        "terms_by": "admin",
    }
    assert grant_of(cluster) == expected
    assert not signs(key_file)
    cluster.hermes("grant", "web", "www", "--from", "127.0.0.0/8")
    assert grant_of(cluster) == {**expected, "from": ["127.0.0.0/8"]}
    assert signs(key_file)
    cluster.hermes("grant", "web", "www", "--from", "any", "--expires", "never", "--rate", 0)
    assert grant_of(cluster) == {**expected, "from": [], "expires": None, "rate": None}
    assert not signs(cluster.grant("web", "proxy", "--allow", "tls"))


def test_bad_terms_and_names_are_refused(cluster, key_file):
    grant = ("grant", "web", "www", "--out", key_file)
    for option, value, expected in (
        ("--allow", "encrypt", "none of sign, decrypt and tls"),
        ("--from", "example.test", "--from: "),
        ("--from", ",".join(f"10.{i}.0.0/16" for i in range(9)), "at most 8"),
        ("--expires", "01/02/2099", "not a duration"),
        ("--expires", "2099-02-30", "not a duration"),
        ("--expires", "90", "has no unit"),
        ("--expires", "2001-01-01", "not in the future"),
        ("--rate", "-1", "whole number"),
        ("--deadline", "1h", "at most 600"),
    ):
        assert expected in cluster.refused(*grant, option, value, code=2)
    assert "--out FILE" in cluster.refused("grant", "web", "mail", code=2)
    assert "needs a key file" in cluster.refused("grant", "web", "mail", "--rate", 1)
    assert re.search("key named wbe.*hermes status", cluster.refused("grant", "wbe", "www", "--out", key_file))
    assert "client" in cluster.refused("grant", "web", 'a"\nb', "--out", key_file)
    assert "no client named ww" in cluster.refused("revoke", "web", "ww")


def test_many_keys_are_granted_and_revoked_at_once(cluster, original, tmp_path):
    originals = {"web": original, "mail": SAMPLES / "keys" / "rsa-3072.pem"}
    for name, key in originals.items():
        cluster.split(key, name)
    assert "--out-dir" in cluster.refused("grant", "web,mail", "www", "--out", tmp_path / "one.key")
    cluster.hermes("grant", "web,mail", "www", "--out-dir", tmp_path / "keys", "--allow", "sign")
    other = cluster.grant("mail", "other")
    for name, key in originals.items():
        assert cluster.signature(tmp_path / "keys" / f"{name}.key") == cluster.signature(key)
    cluster.hermes("revoke", "--all", "www")
    assert "revoked already" in cluster.hermes("revoke", "--all", "www").stdout
    assert not any(cluster.signature(tmp_path / "keys" / f"{name}.key") for name in originals)
    assert cluster.signature(other)


def test_host_names_are_resolved_into_the_key_file(cluster, original, signs):
    for node in cluster.nodes:
        cluster.hermes("node", "set", node.name, f"localhost:{node.port}")
    cluster.split(original)
    key_file = cluster.grant()
    der = run("openssl", "base64", "-d", input=re.sub(b"-----.*\n", b"", key_file.read_bytes()), text=False).stdout
    assert all(node.address.encode() in der for node in cluster.nodes)
    assert signs(key_file)


def test_a_revoked_credential_does_not_return_with_its_name(cluster, key_file, signs, tmp_path):
    stolen = shutil.copy(key_file, tmp_path / "stolen.key")
    cluster.hermes("revoke", "web", "www")
    assert signs(cluster.grant())
    assert not signs(stolen)


def test_revoke_succeeds_only_when_the_other_nodes_are_too_few_to_sign(cluster, original, signs):
    cluster.add_node()
    cluster.split(original)
    key_file = cluster.grant()
    cluster["n3"].stop()
    cluster["n4"].stop()
    assert re.search("only 2 of its 4 nodes.*takes 3.*n3: ", cluster.refused("revoke", "web", "www"))
    assert re.search("only 2 of the 4 nodes.*takes 3.*n3: ", cluster.refused("revoke", "web", "www", "--force"))
    cluster["n3"].start()
    cluster.hermes("revoke", "web", "www")
    cluster["n4"].start()
    assert not signs(key_file)


def test_a_stale_folder_cannot_undo_a_revocation(cluster, key_file, signs, tmp_path):
    stale = shutil.copytree(cluster.home, tmp_path / "stale")
    grant = ("grant", "web", "mail", "--out", tmp_path / "mail.key", "--allow", "sign")
    cluster["n3"].stop()
    cluster.hermes("revoke", "web", "www")

    # The only node that answers is as stale as the folder.
    cluster["n1"].stop()
    cluster["n2"].stop()
    cluster["n3"].start()
    assert "read from only 1 of its 3 nodes" in cluster.refused(*grant, home=stale)

    cluster["n2"].start()
    cluster.hermes(*grant, home=stale)
    cluster["n1"].start()
    assert cluster.key_status()["clients"] == ["mail"]
    wait_until(lambda: signs(tmp_path / "mail.key"), "the new client to sign")
    assert not signs(key_file)
