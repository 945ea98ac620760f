import pytest
from support.pkcs11 import Token
from support.site import Site


@pytest.fixture(scope="session")
def token(prefix, tmp_path_factory):
    with Site(prefix, tmp_path_factory.mktemp("token")) as site:
        yield Token(site)
