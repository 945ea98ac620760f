"""The packages' life on a machine, and the playbook."""

import contextlib
import re

import pytest
from cryptography import x509
from deploy.deployment import NAMES, Deployment
from support import debs
from support.machines import USER
from support.paths import SOURCE
from support.processes import run, wait_until

from deploy import manual

pytestmark = [pytest.mark.root, pytest.mark.slow, pytest.mark.timeout(900)]

UNITS = "sharesd.service hermes-update.service hermes-update.timer hermes-renew.service hermes-renew.timer"
UNITS += " hermes-probe.service hermes-probe.timer"
PLAYBOOK = "/usr/share/hermes/ansible/nodes.yml"
TWO_LOCAL_NODES = """hermes init --no-passphrase >cluster.token
    for n in 1 2; do
        sharesd init --state /root/n$n --listen 127.0.0.1:740$n --admin "$(cat cluster.token)" >token
        systemd-run sharesd run --state /root/n$n
        until ss -Hlt sport 740$n | grep -q .; do sleep 0.05; done
        hermes node add n$n 127.0.0.1:740$n "$(cat token)"
    done
"""


@pytest.fixture
def machines(tmp_path, image, packages):
    with Deployment(tmp_path, image, packages) as made:
        made.prepare_admin()
        made["admin"].write(".ansible.cfg", "[defaults]\nnocolor = true\npipelining = true\n", USER)
        yield made


def test_the_packages_hold_all_that_cmake_installs(packages, prefix):
    listings = "".join(run("dpkg-deb", "--contents", package).stdout for package in packages.values())
    packaged = {name.removesuffix(".gz") for name in re.findall(r"(?m) \./usr/(\S+)(?: -> \S+)?$", listings)}
    assert {str(path.relative_to(prefix)) for path in prefix.rglob("*") if path.is_file()} <= packaged
    assert not re.search(r"(?m)^(?!\S+ root/root)\S|^[-d]....w|^[-d].......w", listings)
    assert "libssl3" in run("dpkg-deb", "--field", packages["hermes-provider"], "Depends").stdout
    libraries = next(name for name in packages if name.startswith("libhermes"))
    assert "libsodium23" in run("dpkg-deb", "--field", packages[libraries], "Depends").stdout
    assert f"{libraries} (= " in run("dpkg-deb", "--field", packages["hermes-dev"], "Depends").stdout
    assert f"libhermes-graphene {libraries.removeprefix('libhermes')} {libraries} (>= " in (
        run("dpkg-deb", "--info", packages[libraries], "shlibs").stdout
    )


def test_install_remove_and_purge(machines):
    machine = machines["admin"]
    machines.admin("sudo dpkg --install *.deb")
    assert machine.shell("dpkg --verify $(dpkg-query -Wf '${Package} ' '*hermes*')").stdout == ""
    assert machine.shell(f"systemd-analyze verify {UNITS}").stdout == ""
    machine.shell("systemd-analyze security --no-pager --threshold=12 sharesd.service")
    machine.run("test", "-f", machine.read("/usr/share/p11-kit/modules/hermes.module").removeprefix("module: ").strip())
    machine.shell("graphene --version; ccbke --version; peerbench --version")
    machine.shell("cc /usr/share/doc/hermes/examples/ccbke/greet.c $(pkg-config --cflags --libs hermes-ccbke); ./a.out")
    machine.shell("""cc /usr/share/doc/hermes/examples/ccbke/greet.c $(pkg-config --cflags --libs hermes-ccbke-shared)
                     ./a.out; ldd a.out | grep libhermes-ccbke; ldconfig -p | grep libhermes-paillier""")
    machine.shell("systemctl start hermes-update.service")  # with no key file yet
    machine.shell("systemctl start hermes-renew.service hermes-probe.service; systemctl is-active hermes-probe.timer")
    machine.shell("""mkdir -p /var/lib/prometheus/node-exporter; touch /etc/hermes/lost.csr
                     systemctl start hermes-probe.service; rm /etc/hermes/lost.csr""")
    metrics = machine.read("/var/lib/prometheus/node-exporter/hermes.prom")
    assert 'hermes_key_can_sign{file="/etc/hermes/lost.key",key=""} 0' in metrics

    # An upgrade keeps the administrator's choices.
    machine.shell("systemctl disable --now hermes-update.timer; echo RELOAD=nginx >>/etc/default/hermes")
    machines.admin("sudo dpkg --install hermes-provider_*.deb hermes-node_*.deb")
    assert machine.run("systemctl", "is-active", "hermes-update.timer", "sharesd", check=False).returncode != 0
    assert "RELOAD=nginx" in machine.read("/etc/default/hermes")

    machines.admin("""sudo -u sharesd sharesd init --state /var/lib/sharesd --listen 127.0.0.1:7400 \
                          --admin "$(hermes init --no-passphrase)"
                      sudo systemctl enable --now sharesd hermes-renew.timer""")
    machine.shell("dpkg --purge $(dpkg-query -Wf '${Package} ' '*hermes*')")
    assert machine.run("pgrep", "-x", "sharesd", check=False).stdout == ""
    places = "/etc /usr/lib/systemd /usr/libexec /var/lib/[hps]*"
    left = machine.shell(rf"find {places} -regex '.*\(hermes\|sharesd\).*' -prune")
    assert left.stdout.split() == ["/var/lib/sharesd"]
    machine.run("test", "-s", "/var/lib/sharesd/identity.a")


def test_the_nginx_module_needs_no_variable(machines):
    """One site has a split key, and certbot looks after another, whose key is ordinary."""
    machines.prepare_site()
    www, link = machines["www"], "/etc/nginx/modules-enabled/50-mod-hermes.conf"
    www.upload(machines.packages.values(), "/root")
    plugin = debs.unpacked("python3-certbot-nginx", "python3-pyparsing")
    www.run("tar", "-xC", "/usr/lib", input=run("tar", "-cC", plugin / "usr/lib", ".", text=False).stdout, text=False)
    www.write("/etc/nginx/sites-enabled/other", f"server {{ listen 80; server_name {NAMES[1]}; }}\n")
    www.shell("""systemctl disable --now apache2; systemctl start nginx
                 dpkg --install hermes-cli_*.deb hermes-node_*.deb hermes-provider_*.deb""")
    master = www.read("/run/nginx.pid")
    install, reload = manual.section("nginx.md", "Set it up")
    machines.run_block(install)

    block = f"server {{ listen 443 ssl; server_name {NAMES[0]}; include snippets/hermes.conf; }}\n"
    www.write("/etc/nginx/sites-enabled/split", block)
    www.shell(f"""{TWO_LOCAL_NODES}
        hermes split /etc/letsencrypt/live/{NAMES[0]}/privkey.pem --name web --threshold 2
        hermes grant web www --out /etc/hermes/server.key
        cp /etc/letsencrypt/live/{NAMES[0]}/fullchain.pem /etc/hermes/server.crt""")
    machines.run_block(reload)
    assert www.read("/run/nginx.pid") == master

    def served(name):
        with contextlib.suppress(OSError), machines.connect(name) as connection:
            return x509.load_der_x509_certificate(connection.getpeercert(binary_form=True))

    def upgrade_binary():
        old = www.read("/run/nginx.pid")
        www.shell("service nginx upgrade")
        assert www.read("/run/nginx.pid") != old
        assert served(NAMES[0]) == split, www.read("/var/log/nginx/error.log")

    split = machines.certificate()
    wait_until(lambda: served(NAMES[0]) == split, "the split key to serve")
    seen = [None, split]
    for order in (f"--nginx --cert-name other -d {NAMES[1]}", "renew --cert-name other --no-random-sleep-on-renew"):
        www.shell(f"certbot {order} --force-renewal --non-interactive")
        seen.append(wait_until(lambda: (new := served(NAMES[1])) not in seen and new, "certbot's new certificate"))
    upgrade_binary()

    # It comes back as the administrator left it.
    www.shell(f"""dpkg --remove libnginx-mod-hermes; test ! -L {link}
                  dpkg --install libnginx-mod-hermes_*.deb; test -f {link}
                  rm {link}; dpkg --install libnginx-mod-hermes_*.deb; test ! -L {link}""")

    assert "unsupported" in www.shell("nginx -t", check=False).stdout
    machines.follow("nginx.md", "Without the module")
    upgrade_binary()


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


def test_sshd_takes_a_split_host_key_as_the_manual_says(machines):
    machine = machines["admin"]
    machines.admin("sudo dpkg --install *.deb")
    machine.shell(f"""{TWO_LOCAL_NODES}
        ssh-keygen -q -t ecdsa -N '' -f old; ssh-keygen -p -N '' -m PKCS8 -f old
        hermes split old --name host --threshold 2
        hermes grant host sshd --allow sign --deadline 60s --out /etc/hermes/host.key""")
    machine.shell(re.search(r"(?s)## OpenSSH.*?```sh\n(.*?)```", (SOURCE / "docs/pkcs11.md").read_text())[1])
    machine.write(".ssh/known_hosts", f"* {machine.read('/root/old.pub')}", USER)
    machines.admin("ssh -o BatchMode=yes admin true; sudo systemctl restart hermes-ssh-agent; ssh admin true")
