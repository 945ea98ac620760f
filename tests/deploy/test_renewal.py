"""Renewal with the real certbot and dehydrated against Pebble, from renewal files that certbot wrote itself."""

import re

import pytest
from cryptography import x509
from deploy.renewing import DIRECTORY, Renewer
from support.processes import Daemon, wait_until
from support.site import shared_server_site  # noqa: F401

pytestmark = [pytest.mark.root, pytest.mark.slow]

SHOP = ["shop.example.org", "pay.example.org"]
NOTE = 'echo {} "$RENEWED_LINEAGE" "$RENEWED_DOMAINS" "$FAILED_DOMAINS" | xargs >>/run/events'
DNS_HOOK = """#!/bin/sh
curl -s -d "{\\"host\\": \\"_acme-challenge.$CERTBOT_DOMAIN.\\", \\"value\\": \\"$CERTBOT_VALIDATION\\"}" \\
    http://127.0.0.1:8055/set-txt
"""


def certbot(server, *words):
    manners = ("--non-interactive", "--agree-tos", "--register-unsafely-without-email", "--server", DIRECTORY)
    return server.run("certbot", *words, *manners)


@pytest.fixture(scope="module")
def machine(shared_site, tmp_path_factory):  # noqa: F811
    with Renewer(shared_site, tmp_path_factory.mktemp("renewer")) as made:
        made.start_pebble()
        made.reset()
        made.shell("cd /var/www; mkdir shop.example.org pay.example.org")
        roots = [word for name in SHOP for word in ("-w", f"/var/www/{name}", "-d", name)]
        hooks = [f"--{kind}-hook={NOTE.format(kind + ',own')} # a note" for kind in ("pre", "deploy", "post")]
        certbot(made, "certonly", "--webroot", *roots, *hooks)
        made.shop_settings = made.path("/etc/letsencrypt/renewal/shop.example.org.conf").read_text()
        made.account = re.search(r"(?m)^account = .*", made.shop_settings)[0]
        yield made


@pytest.fixture
def server(machine):
    machine.reset()
    return machine


def add_shop(server, name="shop.example.org-0001"):
    server.shell("cd /var/www; mkdir -p shop.example.org pay.example.org")
    server.add(name, *SHOP)
    server.write(f"/etc/hermes/{name}.renewal", server.shop_settings)
    return name


def add_with(server, name, domains, parameters, **options):
    server.add(name, *domains, **options)
    head = f"fullchain = /live/{name}/fullchain.pem\n[renewalparams]\n{server.account}\nserver = {DIRECTORY}\n"
    server.write(f"/etc/hermes/{name}.renewal", head + parameters)


def names_in(certificate):
    return sorted(
        each.value for each in certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    )


def test_each_certificate_is_ordered_its_own_way_and_one_that_fails_gives_the_cas_reason(server):
    shop = add_shop(server)
    server.write("/usr/local/bin/set-txt", DNS_HOOK, 0o755)
    root = server.run("curl", "-s", "https://localhost:15000/roots/1").stdout
    other_root = x509.load_pem_x509_certificate(root.encode()).subject
    by_dns = f"""authenticator = manual
                 manual_auth_hook = set-txt
                 manual_public_ip_logging_ok = True
                 pref_challs = dns-01,
                 preferred_chain = {other_root.rfc4514_string().removeprefix("CN=")}
                 key_type = rsa
                 installer = None"""
    add_with(server, "wild", ["*.example.net"], by_dns, key=server.site.p256)
    add_with(server, "broken", ["broken.example.org"], "authenticator = webroot\nwebroot_path = /var/www/html,")
    for kind in ("pre", "deploy", "post"):
        server.write(f"/etc/letsencrypt/renewal-hooks/{kind}/note", f"#!/bin/sh\n{NOTE.format(kind)}", 0o755)
        server.write(f"/etc/letsencrypt/renewal-hooks/{kind}/note~", "#!/bin/sh\necho backup >>/run/events", 0o755)

    said = server.renew(code=1).stderr
    assert re.search(r"Detail: .*broken.example.org.*404", said) and "broken.crt stays as it is" in said
    assert not server.path("/etc/hermes/broken.crt").exists()
    assert names_in(server.certificate(shop)) == sorted(SHOP)
    assert names_in(server.certificate("wild")) == ["*.example.net"]
    leaf, chain, both = (
        server.path(f"/etc/hermes/wild.{end}").read_bytes() for end in ("leaf.pem", "chain.pem", "crt")
    )
    assert leaf + chain == both and x509.load_pem_x509_certificate(chain).issuer == other_root

    names, live = " ".join(SHOP), "/etc/letsencrypt/live/shop.example.org"
    assert server.events() == [
        "pre",
        "pre,own",
        f"deploy {live} {names}",
        f"deploy,own {live} {names}",
        "deploy /live/wild *.example.net",
        f"post {names} *.example.net broken.example.org",
        f"post,own {names} *.example.net broken.example.org",
        "reload apache2",
    ]

    result = server.renew(shop, "wild")
    assert (result.stdout.count("when the CA asks for it"), result.stderr, server.events()) == (2, "", [])

    # Pebble moves the window of a revoked certificate into the past.
    first = server.certificate(shop)
    certbot(server, "revoke", "--cert-path", f"/etc/hermes/{shop}.leaf.pem", "--no-delete-after-revoke")
    assert "ordering, because the CA asks for it" in server.renew("--no-deploy", shop).stdout
    assert server.certificate(shop) != first
    assert [event.split()[0] for event in server.events()] == ["pre", "pre,own", "post", "post,own"]


def test_the_nginx_plugin_works_with_an_nginx_that_loads_a_key_file(server):
    add_with(server, "web", ["www.example.org"], "authenticator = nginx\ninstaller = nginx\nnginx_sleep_seconds = 3")
    server.write("/etc/hermes/openssl.cnf", server.site.openssl_conf.read_text())
    tls = (
        f"listen 127.0.0.1:443 ssl; ssl_certificate {server.site.certificate}; ssl_certificate_key /etc/hermes/web.key;"
    )
    configuration = f"""pid /run/nginx.pid; error_log /run/nginx.log; events {{}}
        http {{ access_log off; server {{ listen 80; server_name www.example.org; {tls} }} }}"""
    server.write("/etc/nginx/nginx.conf", configuration)
    server.shell("mkdir -p /var/lib/nginx /var/log/nginx")
    assert "cannot load certificate key" in server.run("nginx", "-t", check=False).stderr

    nginx = server.command("/usr/sbin/nginx", "-g", "daemon off;")
    with server.port_80_free(), Daemon(nginx, server.folder / "nginx.log", env=server.site.environment):
        wait_until(server.path("/run/nginx.pid").exists, "nginx")
        server.renew()
    assert names_in(server.certificate("web")) == ["www.example.org"]
    assert server.path("/etc/nginx/nginx.conf").read_text() == configuration


@pytest.mark.parametrize("client", ["certbot", "dehydrated"])
def test_a_set_up_of_an_earlier_release_renews_and_asks_its_own_ca(server, client):
    server.add("server", "html")
    server.write("/etc/letsencrypt/renewal-hooks/deploy/note", f"#!/bin/sh\n{NOTE.format('deploy')}", 0o755)
    if client == "certbot":
        server.write("/etc/letsencrypt/cli.ini", f"server = {DIRECTORY}\n")
    else:
        challenges = "/var/www/html/.well-known/acme-challenge"
        server.write("/etc/dehydrated/conf.d/pebble.sh", f"CA={DIRECTORY}\nWELLKNOWN={challenges}\nKEYSIZE=2048\n")
        server.shell(f"""mkdir -p {challenges}; dehydrated --register --accept-terms
                         sed -i 's/^ACME_CLIENT=.*/ACME_CLIENT=dehydrated/' /etc/default/hermes""")
    server.renew()
    assert names_in(server.certificate("server")) == ["html"] and server.events() == ["reload apache2"]
    result = server.renew()
    assert "when the CA asks for it" in result.stdout and result.stderr == ""
