"""Any k nodes give the original key's signature, and fewer give none."""

import itertools

import pytest
from support.processes import run
from support.site import PATIENT, Site


def only(site, subset):
    for node in site.nodes:
        if node not in subset:
            node.kill()
        elif not node.process:
            node.start()


@pytest.mark.parametrize("threshold, nodes", [(2, 3), (3, 5), (None, 3)], ids=["2-of-3", "3-of-5", "additive"])
def test_every_subset_signs_byte_for_byte(prefix, tmp_path, threshold, nodes):
    with Site(prefix, tmp_path, nodes, threshold) as site:
        needed = threshold or nodes
        for subset in itertools.combinations(site.nodes, needed):
            only(site, subset)
            message = {"input": " ".join(node.name for node in subset).encode(), "text": False}
            expected = run("openssl", "dgst", "-sign", site.original, **message).stdout
            assert site.openssl("dgst", "-sign", site.key, **message).stdout == expected

        only(site, site.nodes[1 - needed :])
        quiet = site.write_openssl_conf("quiet.cnf", "--deadline", PATIENT, "--log", "none")
        result = site.openssl("dgst", "-sign", site.key, input="", conf=quiet, check=False)
        assert (result.returncode, result.stdout) == (1, "")
        assert f"key web needs {needed} of {nodes} nodes" in result.stderr
        assert "n1" in result.stderr
