"""Runs the C programs of this folder against a cluster."""

import pytest
from support.site import KEYS


def test_loading(shared_site):
    assert shared_site.host("loading", shared_site.key, shared_site.original) == 7


def test_agreement_with_the_default_provider(shared_site):
    assert shared_site.host("agreement", shared_site.key_for("sign,decrypt"), shared_site.original) == 11


@pytest.mark.parametrize(
    "size", ["2048-e3", "2049", "3071", "3072-3primes", "4096", pytest.param("8192", marks=pytest.mark.slow)]
)
def test_agreement_at_other_sizes(shared_site, size):
    original, name = KEYS / f"rsa-{size}.pem", f"rsa-{size}"
    shared_site.split(original, name, None if size.endswith("e3") else 2)
    key = shared_site.grant(name, "all", "--allow", "sign,decrypt")
    assert shared_site.host("agreement", key, original, "each_size_*") == 1


@pytest.mark.parametrize(
    "case",
    [
        "signing_starts_no",
        "parent_and_child",
        "closing_every",
        "async_jobs",
        "blocking_calls",
        "jobs_of_several",
        "many_event_loops",
        "dropped_jobs",
        "loading_signing",
    ],
)
def test_hosting(shared_site, case):
    assert shared_site.host("hosting", shared_site.key, shared_site.original, f"{case}*") == 1


@pytest.mark.parametrize("case", ["signing_starts_no", "parent_and_child", "blocking_calls", "dropped_jobs", "loading"])
def test_hosting_a_p256_key(shared_site, case):
    assert shared_site.host("hosting", shared_site.p256.key, shared_site.p256.original, f"{case}*") == 1


def test_processes_of_many_threads(shared_site):
    assert shared_site.host("hosting", shared_site.key, shared_site.original, "processes_of_many_threads*") == 1
