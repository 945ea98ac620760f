import contextlib

import pytest
from tools.ccbke.fleet import Fleet


@pytest.fixture
def fleet(prefix, tmp_path):
    with contextlib.ExitStack() as stack:
        yield Fleet(prefix, tmp_path, stack)
