"""A server goes on while nodes die, freeze, lie, restart or are far away, and is never restarted itself."""

import re

import pytest
from support import tls
from support.apache import Apache
from support.distance import DistantSite
from support.nginx import Nginx
from support.processes import wait_until
from support.site import ServerSite

FAULTS = {"killed": ("kill", "start"), "frozen": ("freeze", "thaw")}
each_fault = pytest.mark.parametrize("fail, recover", FAULTS.values(), ids=FAULTS)


def apache(site, folder, *options):
    conf = site.write_openssl_conf("chosen.cnf", *options) if options else site.openssl_conf
    return Apache(folder / "apache", environment={"OPENSSL_CONF": conf}, tls=site.snippet("apache"))


def fetches(server, site):
    try:
        tls.fetch(server.port, site.certificate)
    except OSError:
        return False
    return True


def go_on(load, count=20):
    goal = load.succeeded + count
    wait_until(lambda: load.succeeded >= goal or load.failures, "handshakes")
    assert not load.failures


@each_fault
@pytest.mark.parametrize("threshold, nodes", [(2, 3), (3, 5)], ids=["2-of-3", "3-of-5"])
def test_spare_nodes_can_fail_under_load(prefix, tmp_path, threshold, nodes, fail, recover):
    with (
        ServerSite(prefix, tmp_path / "site", nodes, threshold) as site,
        apache(site, tmp_path) as server,
        tls.page_load(server.port, site.certificate) as load,
    ):
        go_on(load)
        for spares in (site.nodes[: nodes - threshold], site.nodes[threshold:]):
            for node in spares:
                getattr(node, fail)()
            go_on(load)
            for node in spares:
                getattr(node, recover)()
            go_on(load)
    assert not load.failures


@each_fault
def test_one_more_fails_by_the_deadline_until_it_returns(site, tmp_path, fail, recover):
    with apache(site, tmp_path, "--deadline", "6s") as server:
        tls.fetch_many(server.port, site.certificate, 8)
        for node in site.nodes[:2]:
            getattr(node, fail)()
        with pytest.raises(OSError, match="INTERNAL_ERROR"):
            tls.fetch(server.port, site.certificate)
        (line,) = (line for line in server.output().splitlines() if line.startswith("hermes: "))
        assert "key web needs 2 of 3 nodes" in line
        assert "n1" in line and "n2" in line
        assert ("no answer in 6000 ms" if fail == "freeze" else "refused") in line

        getattr(site["n2"], recover)()
        tls.fetch_many(server.port, site.certificate, 8)


def test_it_starts_with_the_cluster_down_and_outlives_restarts(site, tmp_path):
    for node in site.nodes:
        node.stop()
    with apache(site, tmp_path) as server:
        for _ in range(2):
            for node in site.nodes:
                node.restart()
            tls.fetch_many(server.port, site.certificate, 16)


def test_a_lying_node_is_routed_around_and_named(site, tmp_path):
    site.corrupt(site["n2"])
    with apache(site, tmp_path) as server:
        with tls.page_load(server.port, site.certificate) as load:
            server.wait_for_log("is suspected of a wrong partial")
            go_on(load)
        assert not load.failures
        assert all("node n2 " in line for line in server.output().splitlines() if line.startswith("hermes: "))

        site["n1"].kill()
        with pytest.raises(OSError, match="INTERNAL_ERROR"):
            tls.fetch(server.port, site.certificate)


def test_distant_nodes_and_silently_dropped_connections(prefix, tmp_path):
    """A silent link is dialled again after as much as six times its latency, and that must fit in the deadline."""
    with DistantSite(prefix, tmp_path / "site") as site, apache(site, tmp_path, "--deadline", "16s") as server:
        for way in site.ways:
            way.delay = 0.1
        tls.fetch_many(server.port, site.certificate, 4)
        for way in site.ways:
            way.delay = 0
            way.forget_connections()
        tls.fetch_many(server.port, site.certificate, 4)


def test_a_silent_cluster_is_waited_for_once_and_its_return_is_noticed(site, tmp_path):
    """One worker, and no module. If each handshake waited for the deadline, these would outlast the test's limit."""
    conf = site.write_openssl_conf("chosen.cnf", "--deadline", "4s")
    with Nginx(tmp_path / "nginx", site.key, site.certificate, {"OPENSSL_CONF": conf}, workers=1) as server:
        tls.fetch_many(server.port, site.certificate, 8)
        for node in site.nodes[:2]:
            node.freeze()
        for _ in range(100):
            with pytest.raises(OSError, match="INTERNAL_ERROR"):
                tls.fetch(server.port, site.certificate)
        first, *later = (line for line in server.output().splitlines() if line.startswith("hermes: "))
        assert "no answer in 4000 ms" in first
        assert len(later) == 99 and all(re.search(r"n2: no answer for \d+ s", line) for line in later)

        site["n2"].thaw()
        wait_until(lambda: fetches(server, site), "a handshake")
        tls.fetch_many(server.port, site.certificate, 8)
