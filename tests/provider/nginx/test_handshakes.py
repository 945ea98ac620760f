"""Each kind of handshake works with the module, and leaves the worker free while it waits for the nodes."""

import datetime
import socket
import ssl
from functools import partial

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.x509 import ocsp
from provider.nginx.front import ORDINARY_KEY
from support import debs, tls
from support.nginx import key_lines
from support.processes import free_port, run
from support.server import PAGE

VERSIONS = (tls.TLS12, tls.TLS13)


def in_each_version(client, *arguments):
    return [partial(client, *arguments, version=version) for version in VERSIONS]


def ask(connection) -> bytes:
    with connection, connection.makefile("rb") as response:
        connection.sendall(tls.REQUEST.encode())
        return response.read()


def debian_module(name):
    (path,) = debs.unpacked(f"libnginx-mod-{name}").rglob(f"ngx_{name}_module.so")
    return f"load_module {path};"


def test_the_server_name_leads_to_a_split_key_or_away_from_one(front, site):
    with front() as server:
        server.without_blocking(
            *in_each_version(server.fetch, server.port),
            *in_each_version(server.fetch, server.other_port),
            partial(tls.gnutls_cli, server.port, site.certificate),
        )
        with server.nodes_held():
            for version in VERSIONS:
                tls.fetch(server.port, server.ordinary_certificate, "ordinary", version=version)
        assert server.pauses() == 5


def test_one_server_with_a_split_key_and_an_elliptic_one(front, site, tmp_path):
    key = tmp_path / "ec.key"
    run("openssl", "genpkey", "-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-256", "-out", key)
    certificate = tls.self_signed(key, tmp_path / "ec.crt")
    with front(settings=f"ssl_certificate {certificate}; ssl_certificate_key {key};") as server:
        server.without_blocking(
            partial(server.fetch, version=tls.TLS12, ciphers="ECDHE+aRSA"),
            partial(tls.s_client, server.port, site.certificate, "-sigalgs", "rsa_pss_rsae_sha256"),
        )
        with server.nodes_held():
            tls.fetch(server.port, certificate, version=tls.TLS12, ciphers="ECDHE+aECDSA")
            tls.s_client(server.port, certificate, "-sigalgs", "ecdsa_secp256r1_sha256")


def test_a_split_p256_key_waits_without_blocking_too(front, site):
    certificate = site.p256.certificate
    with front(settings=f"ssl_certificate {certificate}; ssl_certificate_key {site.p256.key};") as server:
        server.without_blocking(
            partial(server.fetch, version=tls.TLS12, ciphers="ECDHE+aRSA"),
            partial(tls.fetch, server.port, certificate, version=tls.TLS12, ciphers="ECDHE+aECDSA"),
            partial(tls.s_client, server.port, certificate, "-sigalgs", "ecdsa_secp256r1_sha256"),
        )


def test_regular_expressions_choose_the_server_and_its_certificate(front, site, tmp_path):
    """PCRE's compiled code alone takes all the stack that an ASYNC job has."""
    name = ".".join(["ab" * 30] * 4)
    certificate = tls.self_signed(site.original, tmp_path / "chosen.crt", [name])
    (tmp_path / "chosen.key").write_bytes(site.key.read_bytes())  # the worker reads it
    server = front()
    http = f"""
        map $ssl_server_name $file {{ "~^((a)|(b)|(\\.))+$" chosen; }}
        server {{
            listen 127.0.0.1:{server.other_port};
            server_name "~^((a)|(b)|(\\.))+$";
            {key_lines("$file.key", "$file.crt")}
        }}"""
    server.arrange(main="pcre_jit on;", http=http)
    with server:
        for _ in range(2):
            server.without_blocking(*in_each_version(tls.fetch, server.other_port, certificate, name))


def test_a_retried_hello(front, site):
    with front(settings="ssl_ecdh_curve secp384r1;") as server:
        client = partial(tls.s_client, server.port, site.certificate, "-tls1_3", "-groups", "P-256:P-384", "-msg")
        (result,) = server.without_blocking(client)
        assert result.stdout.count("ClientHello") == 2
        assert PAGE.decode() in result.stdout


@pytest.mark.parametrize(
    "store", ["ssl_session_tickets on;", "ssl_session_tickets off; ssl_session_cache shared:s:1m;"]
)
def test_a_session_is_resumed_without_the_nodes(front, site, tmp_path, store):
    with front(settings=store) as server:
        for version in ("-tls1_2", "-tls1_3"):
            client = partial(tls.s_client, server.port, site.certificate, version)
            server.without_blocking(partial(client, "-sess_out", tmp_path / "session"))
            with server.nodes_held():
                assert "Reused, " in client("-sess_in", tmp_path / "session").stdout


def test_early_data(front, site, tmp_path):
    session, request = tmp_path / "session", tmp_path / "request"
    request.write_text(tls.REQUEST)
    with front(settings="ssl_early_data on; return 200 served;") as server:
        client = partial(tls.s_client, server.port, site.certificate)
        early = ("-sess_in", session, "-early_data", request)
        for result in server.without_blocking(partial(client, "-sess_out", session), partial(client, "-tls1_2")):
            assert "served" in result.stdout
        with server.nodes_held():
            result = run("openssl", "s_client", "-connect", f"127.0.0.1:{server.port}", "-ign_eof", *early, input="")
            assert "Early data was accepted" in result.stdout
            assert "served" in result.stdout

        old = server.worker()
        server.reload()  # which forgets the ticket's key, so the early data lies unread during a full handshake
        server.wait_for_log(f"worker process {old} exited")
        (result,) = server.without_blocking(partial(client, *early))
        assert "Early data was rejected" in result.stdout
        assert "served" in result.stdout


def test_http2(front, site):
    with front(listen="http2") as server:
        curl = ("curl", "--silent", "--noproxy", "*", "--cacert", site.certificate, "--write-out", "%{http_version}")
        clients = [partial(run, *curl, "--tls-max", most, f"https://127.0.0.1:{server.port}") for most in (1.2, 1.3)]
        assert [result.stdout for result in server.without_blocking(*clients)] == [f"{PAGE.decode()}2"] * 2


def test_client_certificates(front, site, tmp_path):
    known = tls.self_signed(ORDINARY_KEY, tmp_path / "known.crt", ["known"])
    unknown = tls.self_signed(ORDINARY_KEY, tmp_path / "unknown.crt", ["unknown"])
    settings = f"ssl_verify_client on; ssl_client_certificate {known}; return 200 $ssl_client_s_dn;"
    with front(settings=settings) as server:

        def visit(certificate, version):
            context = tls.context(site.certificate, version, identity=(certificate, ORDINARY_KEY))
            return ask(tls.connect(server.port, context))

        assert all(page.endswith(b"CN=known") for page in server.without_blocking(*in_each_version(visit, known)))
        assert all(b" 400 " in page for page in server.without_blocking(*in_each_version(visit, unknown)))


def test_stapling(front, site, tmp_path):
    certificate = x509.load_pem_x509_certificate(site.certificate.read_bytes())
    now = datetime.datetime.now(datetime.UTC)
    response = (
        ocsp.OCSPResponseBuilder()
        .add_response(certificate, certificate, hashes.SHA1(), ocsp.OCSPCertStatus.GOOD, now, None, None, None)
        .responder_id(ocsp.OCSPResponderEncoding.HASH, certificate)
        .sign(serialization.load_pem_private_key(site.original.read_bytes(), None), hashes.SHA256())
    )
    (tmp_path / "staple").write_bytes(response.public_bytes(serialization.Encoding.DER))
    with front(settings="ssl_stapling on; ssl_stapling_file staple;") as server:
        client = partial(tls.s_client, server.port, site.certificate, "-status")
        for result in server.without_blocking(partial(client, "-tls1_2"), partial(client, "-tls1_3")):
            assert "Cert Status: good" in result.stdout


def test_the_proxy_protocol(front, site):
    with front(listen="proxy_protocol", settings="return 200 $proxy_protocol_addr;") as server:

        def visit(version):
            plain = socket.create_connection(("127.0.0.1", server.port), tls.TIMEOUT)
            plain.sendall(b"PROXY TCP4 192.0.2.7 192.0.2.1 50000 443\r\n")
            return ask(tls.context(site.certificate, version).wrap_socket(plain, server_hostname="localhost"))

        assert all(page.endswith(b"192.0.2.7") for page in server.without_blocking(*in_each_version(visit)))


@pytest.mark.parametrize("version", VERSIONS)
def test_a_chain_that_fills_the_socket_before_the_signature(front, site, tmp_path, version):
    (tmp_path / "chain.crt").write_text(site.certificate.read_text() * 100)
    with front(server=key_lines(site.key, "chain.crt"), listen="sndbuf=4k") as server:
        plain = socket.socket()
        plain.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        plain.connect(("127.0.0.1", server.port))
        visitor = server.begin(plain, version)
        server.fetch_ordinary()
        assert server.pauses() == 0
        server.without_blocking(visitor.get_page)


def test_stream(front, site):
    port, server = free_port(), front()
    stream = f"stream {{ server {{ listen 127.0.0.1:{port} ssl; {server.split} return $ssl_protocol; }} }}"
    server.arrange(main=debian_module("stream") + stream)

    def visit(version):
        with tls.connect(port, tls.context(site.certificate, version)) as connection:
            return connection.recv(100)

    with server:
        assert server.without_blocking(*in_each_version(visit)) == [b"TLSv1.2", b"TLSv1.3"]


def test_mail(front, site):
    implicit, upgraded, server = free_port(), free_port(), front()
    mail = f"""mail {{
        auth_http 127.0.0.1:{free_port()}; {server.split}
        server {{ listen 127.0.0.1:{implicit} ssl; protocol pop3; }}
        server {{ listen 127.0.0.1:{upgraded}; protocol pop3; starttls only; }}
    }}"""
    server.arrange(main=debian_module("mail") + mail)

    def visit(port, version):
        plain = socket.create_connection(("127.0.0.1", port), tls.TIMEOUT)
        if port == upgraded:
            assert plain.recv(100).startswith(b"+OK")
            plain.sendall(b"STLS\r\n")
            assert plain.recv(100).startswith(b"+OK")
        with tls.context(site.certificate, version).wrap_socket(plain, server_hostname="localhost") as connection:
            assert port == upgraded or connection.recv(100).startswith(b"+OK")
            connection.sendall(b"CAPA\r\n")
            return connection.recv(1000)

    with server:
        for answer in server.without_blocking(*in_each_version(visit, implicit), *in_each_version(visit, upgraded)):
            assert b"USER" in answer  # which nginx offers only over TLS


def test_what_cannot_pause_blocks_and_works(front, site):
    """An upstream client certificate, and RSA key transport."""
    key, port, server = site.key_for("sign,decrypt"), free_port(), front()
    proxy = f"""ssl_ciphers kRSA:ECDHE; proxy_ssl_certificate {site.certificate}; proxy_ssl_certificate_key {key};
                proxy_ssl_session_reuse off; location / {{ proxy_pass https://127.0.0.1:{port}; }}"""
    upstream = f"""server {{ listen 127.0.0.1:{port} ssl; {server.ordinary}
                   ssl_verify_client on; ssl_client_certificate {site.certificate}; }}"""
    server.arrange(server=key_lines(key, site.certificate), settings=proxy, http=upstream)
    with server:
        server.fetch(version=tls.TLS12, ciphers="kRSA")
        assert server.pauses() == 0
        server.without_blocking(*in_each_version(server.fetch))


def test_a_failure_reaches_the_client_and_the_error_log(front, site):
    with front(main="hermes_log none;", deadline="50ms") as server, server.nodes_held():
        for version in VERSIONS:
            with pytest.raises(ssl.SSLError, match="INTERNAL_ERROR"):
                server.fetch(version=version)
        server.wait_for_log("key web needs 2 of 3 nodes", 2)
        for line in server.output().splitlines():
            assert "key web needs" not in line or ("[crit]" in line and "client: 127.0.0.1" in line)
        server.fetch_ordinary()
