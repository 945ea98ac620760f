"""Nodes of an earlier release and current ones hold keys together, so they can be upgraded in any order."""

from compatibility.mixed import MixedSite
from support.processes import run

NODES = ["n1", "n2", "n3"]


def assert_signs_with_p256(site, key_file):
    public, signature = site.folder / "public.pem", site.folder / "signature"
    site.openssl("pkey", "-in", key_file, "-pubout", "-out", public)
    site.openssl("dgst", "-sha256", "-sign", key_file, "-out", signature, input="message")
    run("openssl", "dgst", "-sha256", "-verify", public, "-signature", signature, input="message")


def test_each_mix_of_nodes_refreshes_and_signs_for_either_release(releases, prefix, tmp_path):
    """The P-256 key takes all three nodes, so each of its signatures is a run between the releases."""
    admin, provider = releases
    with MixedSite(tmp_path) as site:
        site.hermes("keygen", "--type", "p256", "--name", "ec", "--threshold", 3)
        p256 = site.grant("ec")
        site.prefix = admin
        site.use_provider(provider)
        for node in site.nodes:
            site.switch(node, prefix)
            assert_signs_with_p256(site, p256)
            for key in ("web", "ec"):
                epoch = site.key_status(key)["epoch"]
                site.hermes("reshare", key)
                site.wait_for_holders(NODES, key)
                assert site.key_status(key)["epoch"] > epoch
            site.assert_serves(provider)
            assert_signs_with_p256(site, p256)
        site.assert_no_alarm()
