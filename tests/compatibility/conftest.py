import pytest
from compatibility.earlier import EARLIER, EARLIER_IS_FIRST

collect_ignore_glob = [] if EARLIER else ["test_*.py"]
collect_ignore = ["test_rolling_upgrade.py" if EARLIER_IS_FIRST else "test_first_release.py"]


@pytest.fixture(params=["earlier first", "current first"])
def releases(request, prefix):
    return (EARLIER, prefix) if request.param == "earlier first" else (prefix, EARLIER)
