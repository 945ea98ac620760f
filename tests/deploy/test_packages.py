"""The packages' life on a machine, and the playbook."""

import re

import pytest
from deploy.deployment import Deployment
from support.machines import USER
from support.processes import run

pytestmark = [pytest.mark.root, pytest.mark.slow, pytest.mark.timeout(900)]

UNITS = "sharesd.service hermes-update.service hermes-update.timer hermes-renew.service hermes-renew.timer"
PLAYBOOK = "/usr/share/hermes/ansible/nodes.yml"


@pytest.fixture
def machines(tmp_path, image, packages):
    with Deployment(tmp_path, image, packages) as made:
        made.prepare_admin()
        made["admin"].write(".ansible.cfg", "[defaults]\nnocolor = true\npipelining = true\n", USER)
        yield made


def test_the_packages_hold_all_that_cmake_installs(packages, prefix):
    listings = "".join(run("dpkg-deb", "--contents", package).stdout for package in packages.values())
    packaged = {name.removesuffix(".gz") for name in re.findall(r"(?m) \./usr/(\S+)$", listings)}
    assert {str(path.relative_to(prefix)) for path in prefix.rglob("*") if path.is_file()} <= packaged
    assert not re.search(r"(?m)^(?!\S+ root/root)\S|^[-d]....w|^[-d].......w", listings)
    assert "libssl3" in run("dpkg-deb", "--field", packages["hermes-provider"], "Depends").stdout


def test_install_remove_and_purge(machines):
    machine = machines["admin"]
    machines.admin("sudo dpkg --install *.deb")
    assert machine.shell("dpkg --verify $(dpkg-query -Wf '${Package} ' 'hermes-*')").stdout == ""
    assert machine.shell(f"systemd-analyze verify {UNITS}").stdout == ""
    machine.shell("systemd-analyze security --no-pager --threshold=12 sharesd.service")
    machine.shell("graphene --version; ccbke --version; peerbench --version")
    machine.shell("cc /usr/share/doc/hermes/examples/ccbke/greet.c $(pkg-config --cflags --libs hermes-ccbke); ./a.out")
    machine.shell("systemctl start hermes-update.service")  # with no key file yet
    assert machine.shell("systemctl start hermes-renew.service", check=False).returncode != 0
    assert "make one with 'hermes csr'" in machine.journal("hermes-renew")

    # An upgrade keeps the administrator's choices.
    machine.shell("systemctl disable --now hermes-update.timer; echo RELOAD=nginx >>/etc/default/hermes")
    machines.admin("sudo dpkg --install hermes-provider_*.deb hermes-node_*.deb")
    assert machine.run("systemctl", "is-active", "hermes-update.timer", "sharesd", check=False).returncode != 0
    assert "RELOAD=nginx" in machine.read("/etc/default/hermes")

    machines.admin("""sudo -u sharesd sharesd init --state /var/lib/sharesd --listen 127.0.0.1:7400 \
                          --admin "$(hermes init --no-passphrase)"
                      sudo systemctl enable --now sharesd hermes-renew.timer""")
    machine.shell("dpkg --purge $(dpkg-query -Wf '${Package} ' 'hermes-*')")
    assert machine.run("pgrep", "-x", "sharesd", check=False).stdout == ""
    places = "/etc /usr/lib/systemd /usr/libexec /var/lib/[hs]*"
    left = machine.shell(rf"find {places} -regex '.*\(hermes\|sharesd\).*' -prune")
    assert left.stdout.split() == ["/var/lib/sharesd"]
    machine.run("test", "-s", "/var/lib/sharesd/identity.a")


def test_the_playbook_sets_up_the_guides_nodes(machines):
    machines.boot("n1", "n2", "n3")
    machines.follow("setup.md", "Make a cluster")
    machines.follow("setup.md", "Nodes with Ansible")
    machines.admin("""for node in n1 n2 n3; do hermes node add $node $node:7400 "$(cat $node.token)"; done
                      hermes keygen --name web --threshold 2
                      curl -sf http://n3:9740/health""")
    assert machines.key()["holders"] == ["n1", "n2", "n3"]


def test_the_playbook_can_be_repeated_on_a_local_connection(machines):
    def play(*settings):
        options = " ".join(f"-e hermes_{setting}" for setting in ("cluster_token=$(cat cluster.token)", *settings))
        output = machines.admin(f"""ansible-playbook -c local -i inventory {PLAYBOOK} \
                                    -e hermes_package=$(ls hermes-node_*.deb) {options}""").stdout
        return int(re.search(r"changed=(\d+)", output)[1])

    machines["admin"].write("inventory", "[hermes_nodes]\nadmin\n", USER)
    machines.admin("sudo dpkg --install hermes-cli_*.deb; hermes init --no-passphrase >cluster.token")
    assert play() > 0
    assert play() == 0
    assert play("bind=::", "port=7401") > 0
    machines.admin(f'hermes node add six "[{machines["admin"].host.address6}]:7401" "$(cat admin.token)"')
    assert [node["reachable"] for node in machines.status()["nodes"]] == [True]
