import functools

import pytest
from provider.nginx.front import Front
from support.site import ServerSite


@pytest.fixture(scope="module")
def site(prefix, tmp_path_factory):
    with ServerSite(prefix, tmp_path_factory.mktemp("site")) as made:
        yield made


@pytest.fixture
def front(site, tmp_path):
    return functools.partial(Front, site, tmp_path)
