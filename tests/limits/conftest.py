import pytest
from support.processes import run
from support.site import shared_site  # noqa: F401


@pytest.fixture
def refused(prefix, tmp_path):
    """Runs a program under caps on address space and CPU time. It must exit with 1, and this returns its message."""

    def refused(program, *words, mebibytes=64, seconds=2, **options):
        caps = ["prlimit", f"--as={mebibytes << 20}", f"--cpu={seconds}"]
        result = run(*caps, prefix / "bin" / program, *words, check=False, cwd=tmp_path, **options)
        assert (result.returncode, result.stdout) == (1, ""), result.stderr
        return result.stderr

    return refused


@pytest.fixture
def identities(prefix, tmp_path):
    """Writes the Graphene files me.id and me.record."""
    record = run(prefix / "bin/graphene", "identity", tmp_path / "me.id", "--name", "me").stdout
    (tmp_path / "me.record").write_text(record)
