"""The private key is in no file that the product wrote, and in no process's memory."""

import pytest
from support import tls
from support.apache import Apache
from support.key_search import file_contents, found_in, process_memory, secrets_of


def test_no_file_holds_the_key(site):
    secrets = secrets_of(site.original)
    with Apache(site.folder / "apache", site.key, site.certificate, site.environment) as server:
        tls.fetch(server.port, site.certificate)
    files = [path for path in site.folder.rglob("*") if path.is_file()]

    assert site.key in files and all(any(node.state in path.parents for path in files) for node in site.nodes)
    assert {path: found for path in files if (found := found_in(file_contents(path), secrets))} == {}
    assert found_in(file_contents(site.original), secrets) == set(secrets)


@pytest.mark.root
@pytest.mark.parametrize("kind", ["split", "ordinary"])
def test_only_an_ordinary_key_is_found_in_memory(shared_site, tmp_path, kind):
    secrets = secrets_of(shared_site.original)
    key = shared_site.key_for("sign,decrypt") if kind == "split" else shared_site.original
    sizing = "StartServers 2\nMinSpareServers 1\nMaxRequestWorkers 2"
    with Apache(tmp_path, key, shared_site.certificate, shared_site.environment, "prefork", sizing=sizing) as server:
        tls.fetch_many(server.port, shared_site.certificate, 10, threads=2)
        tls.fetch(server.port, shared_site.certificate, version=tls.TLS12, ciphers="kRSA")
        findings = [found_in(process_memory(pid), secrets) for pid in server.pids()]
    assert findings == [set() if kind == "split" else set(secrets)] * 3
    assert not any(found_in(process_memory(node.process.pid), secrets) for node in shared_site.nodes)
