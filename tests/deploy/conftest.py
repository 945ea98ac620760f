import os

import pytest
from support.machines import image_with
from support.paths import BUILD, SOURCE
from support.processes import run

SERVERS = ("apache2", "nginx", "haproxy", "postfix", "dovecot-imapd")
TOOLS = (
    "logrotate",
    "ansible-core",
    "python3-apt",
    "certbot",
    "dehydrated",
    "pebble",
    "prometheus",
    "prometheus-node-exporter",
)


@pytest.fixture(scope="session")
def packages(tmp_path_factory):
    """The Debian packages of this build, by name."""
    folder = tmp_path_factory.mktemp("packages")
    run(SOURCE / "deploy/build-packages", folder, env={**os.environ, "HERMES_BUILD": str(BUILD)})
    return {path.name.split("_")[0]: path for path in folder.glob("*.deb")}


@pytest.fixture(scope="session")
def image():
    return image_with(*SERVERS, *TOOLS)
