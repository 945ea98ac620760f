import contextlib

import pytest
from tools.ccbke.fleet import Fleet
from tools.graphene.site import Clocks


@pytest.fixture
def fleet(prefix, tmp_path):
    with contextlib.ExitStack() as stack:
        yield Fleet(prefix, tmp_path, stack)


@pytest.fixture
def clocks(tmp_path):
    return Clocks(tmp_path / "skipped")
