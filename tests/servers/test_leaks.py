"""Memory and descriptors stay flat in a server that runs for long."""

import pytest
from support import tls
from support.apache import Apache
from support.processes import usage

pytestmark = [pytest.mark.slow, pytest.mark.root]

TWO_PROCESSES = "StartServers 2\nMinSpareServers 1\nMaxRequestWorkers 2"


def apache(site, folder, key):
    return Apache(folder, key, site.certificate, site.environment, "prefork", sizing=TWO_PROCESSES)


def shake_hands(server, site, count):
    client = tls.load_context(site.certificate)
    with tls.Load(lambda: tls.connect(server.port, client).close(), threads=2, limit=count) as load:
        load.finish()
    assert load.succeeded == count, load.failures[:3]


@pytest.mark.timeout(900)
def test_ten_thousand_handshakes(shared_site, tmp_path):
    with apache(shared_site, tmp_path, shared_site.key) as server:
        shake_hands(server, shared_site, 500)
        workers = server.pids()[1:]
        memory, descriptors = usage(workers)
        shake_hands(server, shared_site, 10000)
        memory_after, descriptors_after = usage(workers)
    assert memory_after - memory < 256  # the smallest leak, of 32 bytes a handshake, would be 312 KiB
    assert descriptors_after - descriptors <= len(workers) * len(shared_site.nodes)


def test_a_hundred_reloads_cost_what_they_do_with_an_ordinary_key(shared_site, tmp_path):
    def growth(name, key):
        with apache(shared_site, tmp_path / name, key) as server:
            for count in range(110):
                if count == 10:
                    before = usage([server.process.pid])
                server.reload()
            tls.fetch(server.port, shared_site.certificate)
            return [after - first for after, first in zip(usage([server.process.pid]), before, strict=True)]

    (memory, descriptors), (usual_memory, _) = growth("split", shared_site.key), growth("usual", shared_site.original)
    assert memory - usual_memory < 128
    assert descriptors == 0
