import pytest
from compatibility.earlier import EARLIER

collect_ignore_glob = [] if EARLIER else ["test_*.py"]


@pytest.fixture(params=["earlier first", "current first"])
def releases(request, prefix):
    return (EARLIER, prefix) if request.param == "earlier first" else (prefix, EARLIER)
