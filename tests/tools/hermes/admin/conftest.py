import shutil

import pytest
from support.cluster import Cluster
from support.paths import BUILD, SAMPLES


@pytest.fixture
def original(tmp_path):
    path = shutil.copy(SAMPLES / "keys" / "rsa-2048.pem", tmp_path / "original.pem")
    path.chmod(0o600)
    return path


@pytest.fixture
def quick_hashing(monkeypatch):
    """For tests that give many passphrases, and are not about what hashing one costs."""
    monkeypatch.setenv("LD_PRELOAD", str(BUILD / "bin/quick_hashing.so"))


@pytest.fixture
def cluster(prefix, tmp_path):
    with Cluster(prefix, tmp_path / "cluster") as running:
        yield running


@pytest.fixture
def folder_only(prefix, tmp_path):
    """A cluster without nodes."""
    with Cluster(prefix, tmp_path / "cluster", nodes=0) as running:
        yield running


@pytest.fixture
def key_file(cluster, original):
    """Of client www, for a 2-of-3 key named web."""
    cluster.split(original)
    return cluster.grant()


@pytest.fixture
def signs(cluster, original):
    """Whether a key file gives the original key's signature."""
    expected = cluster.signature(original)
    assert expected
    return lambda key_file: cluster.signature(key_file) == expected
