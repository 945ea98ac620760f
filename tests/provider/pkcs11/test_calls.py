"""Runs the C programs of this folder against a cluster."""

import pytest
from support.processes import run
from support.site import OTHER_BUILD

SOFTHSM = "/usr/lib/softhsm/libsofthsm2.so"


def test_return_values(token):
    assert token.passes("conformance", "*", 11) == []


@pytest.mark.skipif(bool(OTHER_BUILD), reason="it tests nothing of that build")
def test_softhsm_reads_the_specification_as_we_do(token, tmp_path):
    (tmp_path / "tokens").mkdir()
    (tmp_path / "conf").write_text(f"directories.tokendir = {tmp_path}/tokens\nlog.level = ERROR\n")
    variables = {"SOFTHSM2_CONF": str(tmp_path / "conf")}
    utility = ["/usr/bin/softhsm2-util", "--pin", "1234"]
    run(*utility, "--init-token", "--free", "--label", "other", "--so-pin", "1234", env=variables)
    for number, (label, site) in enumerate(token.sites.items()):
        run("openssl", "pkey", "-in", site.original, "-out", tmp_path / label)
        run(
            *utility,
            "--import",
            tmp_path / label,
            "--token",
            "other",
            "--label",
            label,
            "--id",
            f"0{number}",
            env=variables,
        )
    token.passes("conformance", "any_token_*", 7, SOFTHSM, **variables)


@pytest.mark.parametrize("case", ["signatures_and_digests", "a_long_message", "encryption_and", "bad_pkcs1_padding"])
def test_results_agree_with_the_original_keys(token, case):
    assert token.passes("results", f"{case}*") == []


def test_a_grant_of_sign_cannot_decrypt(token):
    log = token.passes("results", "a_grant_of_sign*")
    assert all("'hermes grant web rsa-sign --allow " in line and "decrypt" in line for line in log)
    assert "no DigestInfo" in log[0]


def test_a_bare_digest_needs_more_than_tls_even_with_a_node_down(token):
    def refusals():
        log = token.passes("results", "a_grant_of_tls*")
        assert all("-tls --allow sign'" in line for line in log)
        assert ["only a digest" in line for line in log] == [False, True, False, True]

    token.whole_and_with_a_node_down(refusals)


def test_a_cluster_that_is_down_loads_and_then_says_why_it_fails(token):
    with token.without("n1", "n2"):
        log = token.passes("results", "too_few_nodes*", 2)
        assert len(log) == 3 and all("needs 2 of 3 nodes" in line and "n2" in line for line in log)
        assert token.passes("results", "too_few_nodes*", 2, HERMES_LOG="none") == []


def test_a_lying_node_spoils_no_result_and_is_not_taken_for_a_bad_ciphertext(token):
    token.site.corrupt(token.site["n1"])
    try:
        assert all("n1" in line and "wrong partial" in line for line in token.passes("results", "encryption_and*"))
        with token.without("n2"):
            assert len(token.passes("results", "too_few_nodes_for_rsa")) == 2
    finally:
        del token.site["n1"].options["env"]
        token.site["n1"].restart()


@pytest.mark.parametrize(
    "case", ["threads_sign", "threads_outlive", "parent_and_child", "starting_again", "finalizing_may"]
)
def test_hosting(token, case):
    assert token.passes("hosting", f"{case}*") == []
