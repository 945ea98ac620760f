import contextlib

import pytest
from tools.peerbench.association import Association


@pytest.fixture(scope="session")
def peerbench(prefix):
    return prefix / "bin" / "peerbench"


@pytest.fixture
def empty_association(peerbench, tmp_path):
    """Its provider is not running yet."""
    with contextlib.ExitStack() as cleanup:
        yield Association(peerbench, tmp_path, cleanup)


@pytest.fixture
def association(empty_association):
    """Serves the quarterly KPI "margin", grouped by "size"."""
    empty_association.define("margin", "--traits", "size")
    empty_association.serve()
    return empty_association
