"""The OpenSSL configurations that the provider's package brings."""

import re

import pytest
from deploy.deployment import Deployment

pytestmark = [pytest.mark.root, pytest.mark.slow, pytest.mark.timeout(900)]


def test_they_keep_the_policy_of_the_machine_that_they_are_installed_on(tmp_path, image, packages):
    policy = "openssl_conf = ours\n[ours]\nproviders = list\n[list]\ndefault = on\nlegacy = on\n[on]\nactivate = 1\n"
    with Deployment(tmp_path, image, packages) as machines:
        machines.prepare_admin()
        machine = machines["admin"]
        machine.write("/tmp/policy", policy)
        machine.shell('cp /tmp/policy "$(openssl info -configdir)/openssl.cnf"')
        machines.admin("sudo dpkg --install hermes-cli_*.deb hermes-provider_*.deb")
        for name in ("openssl", "openssl-syslog"):
            listing = machines.admin(f"OPENSSL_CONF=/etc/hermes/{name}.cnf openssl list -providers").stdout
            assert re.findall(r"(?m)^  (\w+)$", listing) == ["default", "hermes", "legacy"]
        assert machine.read("/etc/hermes/openssl-syslog.cnf").endswith("log = syslog\n")
