"""hermes config. The tests of each server run on its snippet."""

import os
import re
import shutil

import pytest
from support.processes import run

SERVERS = ["apache", "dovecot-2.3", "dovecot-2.4", "nginx", "haproxy"]


def config(prefix, *words, **options):
    return run(prefix / "bin/hermes", "config", *words, **options)


def test_the_module_is_named_where_the_installation_now_is(prefix, tmp_path):
    moved = tmp_path / 'a "moved" $prefix #1'
    shutil.copytree(prefix, moved, ignore=shutil.ignore_patterns("*.a", "include"))
    (tmp_path / "openssl.cnf").write_text(config(moved, "openssl").stdout)
    listing = ["openssl", "list", "-providers"]
    environment = {**os.environ, "OPENSSL_CONF": str(tmp_path / "openssl.cnf")}
    assert "Hermes" in run(*listing, env=environment).stdout

    assert r"/a \"moved\" $prefix #1/" in re.search("(?m)^LoadFile .*", config(moved, "apache").stdout)[0]

    next(moved.rglob("hermes.so")).unlink()
    assert "Hermes" not in run(*listing, env=environment, check=False).stdout
    result = config(moved, "openssl", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "provider, which is missing" in result.stderr


@pytest.mark.parametrize("server", SERVERS)
def test_paths_become_absolute(prefix, tmp_path, server):
    snippet = config(prefix, server, "--key", "k", "--certificate", "c", "--openssl-conf", "o", cwd=tmp_path).stdout
    assert all(f"{tmp_path}/{name}" in snippet for name in "kco")


@pytest.mark.parametrize(
    "words, cause",
    [
        ([], "name one of"),
        (["exim"], "name one of"),
        (["apache", "nginx"], "name one of"),
        (["apache", "--key", "/a\nInclude /b"], "plainer path"),
        (["postfix", "--certificate", "/my site.crt"], "plainer path"),
        (["nginx", "--key", ""], "empty"),
        (["apache", "--deadline", "1s"], "belong to 'hermes config openssl'"),
        (["openssl", "--deadline", "0"], "--deadline"),
        (["openssl", "--log", "file"], "stderr, syslog or none"),
    ],
)
def test_wrong_usage(prefix, words, cause):
    result = config(prefix, *words, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr
