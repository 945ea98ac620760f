"""The servers of docs/programs.md, each with a key file that has only the default grant."""

import ftplib
import re
import shutil
import socket
import ssl

import pytest
from support import tls
from support.server import PAGE

pytestmark = pytest.mark.root

NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]


def converse(port, site, question, answer):
    for version in (tls.TLS12, tls.TLS13):
        with tls.connect(port, tls.context(site.certificate, version)) as connection:
            connection.sendall(question)
            assert connection.makefile("rb").read(len(answer)) == answer


def nobodys_copy(path, folder):
    copy = shutil.copy(path, folder)
    shutil.chown(copy, "nobody")
    return copy


def test_postgresql(shared_site, machine):
    programs, data = "/usr/lib/postgresql/15/bin", machine.folder / "data"
    data.mkdir()
    shutil.chown(data, "nobody")
    machine.run(*NOBODY, f"{programs}/initdb", "--no-sync", "--locale=C", "--username=admin", data)
    (data / "pg_hba.conf").write_text("hostssl all admin 127.0.0.1/32 trust clientcert=verify-ca\n")
    settings = {
        "listen_addresses": "127.0.0.1",
        "port": machine.port,
        "unix_socket_directories": "",
        "fsync": "off",
        "ssl": "on",
        "ssl_key_file": nobodys_copy(shared_site.key, machine.folder),
        "ssl_cert_file": shared_site.certificate,
        "ssl_ca_file": shared_site.certificate,
    }
    options = [f"--{name}={value}" for name, value in settings.items()]
    client = (
        f"host=127.0.0.1 port={machine.port} user=admin dbname=postgres sslmode=verify-full "
        f"sslrootcert={shared_site.certificate} sslcert={shared_site.certificate} sslkey={shared_site.key_for('sign')}"
    )
    query = [f"{programs}/psql", "-Atc", "select client_dn from pg_stat_ssl where pid = pg_backend_pid()", client]
    with machine.daemon(*NOBODY, f"{programs}/postgres", "-D", data, *options) as server:
        server.wait_for_log("ready to accept connections")
        assert machine.run(*query).stdout == "/CN=localhost\n"
        assert "hermes:" not in server.output()


def vsftpd(site, machine, settings):
    machine.add_account("ftp")
    (machine.folder / "files").mkdir()
    machine.write("files/page", PAGE.decode())
    configuration = machine.write(
        "vsftpd.conf",
        f"""listen=YES
listen_address=127.0.0.1
listen_port={machine.port}
secure_chroot_dir={machine.folder}/files
anonymous_enable=YES
anon_root={machine.folder}/files
ssl_enable=YES
allow_anon_ssl=YES
require_ssl_reuse=NO
rsa_cert_file={site.certificate}
rsa_private_key_file={site.key}
{settings}""",
    )
    return machine.daemon("/usr/sbin/vsftpd", configuration)


def download(port, site):
    parts = []
    client = ftplib.FTP_TLS(context=tls.context(site.certificate), timeout=tls.TIMEOUT)
    try:
        client.connect("127.0.0.1", port)
        client.login()
        client.prot_p()
        client.retrbinary("RETR page", parts.append)
    finally:
        client.close()
    return b"".join(parts)


def client_hello(site):
    hello = ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        tls.load_context(site.certificate).wrap_bio(ssl.MemoryBIO(), hello, server_hostname="localhost").do_handshake()
    return hello.read()


def test_vsftpd(shared_site, machine):
    with vsftpd(shared_site, machine, "isolate_network=NO\n"):
        assert download(machine.port, shared_site) == PAGE


def test_vsftpd_cannot_reach_the_nodes_from_its_own_network(shared_site, machine):
    with vsftpd(shared_site, machine, ""), socket.create_connection(("127.0.0.1", machine.port), tls.TIMEOUT) as plain:
        replies = plain.makefile("rb")
        assert replies.readline().startswith(b"220")
        plain.sendall(b"AUTH TLS\r\n")
        assert replies.readline().startswith(b"234")
        plain.sendall(client_hello(shared_site))
        assert re.search(rb"500 OOPS: error:\w+:hermes:", replies.read())


def test_stunnel(shared_site, machine):
    configuration = machine.write(
        "stunnel.conf",
        f"foreground = yes\nsyslog = no\nsetuid = nobody\n[echo]\naccept = 127.0.0.1:{machine.port}\n"
        f"exec = /bin/cat\ncert = {shared_site.certificate}\nkey = {shared_site.key}\n",
    )
    with machine.daemon("stunnel4", configuration) as server:
        converse(machine.port, shared_site, b"echo", b"echo")
        assert "hermes:" not in server.output()


def test_socat(shared_site, machine):
    files = f"cert={shared_site.certificate},key={shared_site.key}"
    listener = f"OPENSSL-LISTEN:{machine.port},bind=127.0.0.1,fork,verify=0,{files}"
    with machine.daemon("socat", listener, "PIPE") as server:
        converse(machine.port, shared_site, b"echo", b"echo")
        assert "hermes:" not in server.output()


def test_redis(shared_site, machine):
    listener = ["--bind", "127.0.0.1", "--port", 0, "--tls-port", machine.port, "--tls-auth-clients", "no"]
    files = ["--tls-cert-file", shared_site.certificate, "--tls-key-file", shared_site.key, "--save", ""]
    with machine.daemon("redis-server", *listener, *files) as server:
        converse(machine.port, shared_site, b"PING\r\n", b"+PONG\r\n")
        assert "hermes:" not in server.output()


def test_mosquitto(shared_site, machine):
    configuration = machine.write(
        "mosquitto.conf",
        f"user nobody\nallow_anonymous true\nlistener {machine.port} 127.0.0.1\n"
        f"certfile {shared_site.certificate}\nkeyfile {nobodys_copy(shared_site.key, machine.folder)}\n",
    )
    connect, accepted = b"\x10\x0d\x00\x04MQTT\x04\x02\x00\x3c\x00\x01a", b"\x20\x02\x00\x00"
    with machine.daemon("/usr/sbin/mosquitto", "-c", configuration) as server:
        converse(machine.port, shared_site, connect, accepted)
        assert "hermes:" not in server.output()


def test_lighttpd(shared_site, machine):
    machine.write("index.html", PAGE.decode())
    configuration = machine.write(
        "lighttpd.conf",
        f"""server.modules = ("mod_openssl")
server.bind = "127.0.0.1"
server.port = {machine.port}
server.username = "nobody"
server.document-root = "{machine.folder}"
index-file.names = ("index.html")
ssl.engine = "enable"
ssl.pemfile = "{shared_site.certificate}"
ssl.privkey = "{shared_site.key}"
""",
    )
    with machine.daemon("/usr/sbin/lighttpd", "-D", "-f", configuration) as server:
        tls.fetch(machine.port, shared_site.certificate)
        assert "hermes:" not in server.output()


def test_openvpn(shared_site, machine):
    openvpn = ["/usr/sbin/openvpn", "--dev", "null", "--ca", shared_site.certificate, "--cert", shared_site.certificate]
    listener = ["--tls-server", "--dh", "none", "--local", "127.0.0.1", "--lport", machine.port]
    caller = ["--tls-client", "--nobind", "--remote", "127.0.0.1", machine.port]
    with machine.daemon(*openvpn, *listener, "--key", shared_site.key, listens=False) as server:
        server.wait_for_log("link local (bound)")
        with machine.daemon(*openvpn, *caller, "--key", shared_site.key_for("sign"), listens=False):
            server.wait_for_log("Peer Connection Initiated", count=2)  # both write to one log
        assert "hermes:" not in server.output()


ECHO_SERVER = """
import socket, ssl, sys
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(sys.argv[1], sys.argv[2])
listener = socket.create_server(("127.0.0.1", int(sys.argv[3])))
print("listening", flush=True)
while True:
    with context.wrap_socket(listener.accept()[0], server_side=True) as connection:
        connection.sendall(connection.recv(100))
"""


def test_python_ssl(shared_site, machine):
    program = ["/usr/bin/python3", "-c", ECHO_SERVER, shared_site.certificate, shared_site.key, machine.port]
    with machine.daemon(*program, listens=False) as server:
        server.wait_for_log("listening")
        converse(machine.port, shared_site, b"echo", b"echo")
        assert "hermes:" not in server.output()
