"""Unmodified Postfix and Dovecot in their chroots, configured by `hermes config`."""

import os

import pytest
from support import tls
from support.dovecot import Dovecot
from support.postfix import DOMAIN, Postfix
from support.processes import wait_until
from support.site import KEYS

pytestmark = pytest.mark.root

each_login_mode = pytest.mark.parametrize("long_lived", [False, True], ids=["process per login", "long-lived"])


def message(subject):
    return f"Subject: {subject}\r\n\r\nHello\r\n".encode()


def delivered(postfix, subject):
    return wait_until(lambda: [mail for mail in postfix.delivered() if subject.encode() in mail], subject)[0]


def is_confined(server, program):
    """Whether each process of that name has left root's account and the root folder."""
    found = []
    for pid in server.pids_of(program):
        try:
            with open(f"/proc/{pid}/status") as status:
                effective_user = next(line for line in status if line.startswith("Uid:")).split()[2]
            found.append(effective_user != "0" and os.readlink(f"/proc/{pid}/root") != "/")
        except (FileNotFoundError, ProcessLookupError):
            continue
    return bool(found) and all(found)


@each_login_mode
def test_a_message_goes_in_by_starttls_and_out_by_imaps(site, tmp_path, long_lived):
    with (
        Postfix(tmp_path / "postfix", tls=site.snippet("postfix")) as postfix,
        Dovecot(
            tmp_path / "dovecot", tls=site.snippet("dovecot"), maildir=postfix.maildir, long_lived=long_lived
        ) as dovecot,
    ):

        def send_and_read(subject, version):
            postfix.send(site.certificate, message(subject), version=version)
            assert f"using {version.name.replace('_', '.')}".encode() in delivered(postfix, subject)
            assert any(subject.encode() in mail for mail in dovecot.read_messages(site.certificate))

        send_and_read("all nodes", tls.TLS13)
        site["n1"].freeze()
        send_and_read("one frozen", tls.TLS12)
        site["n1"].kill()
        send_and_read("one killed", tls.TLS13)

        with postfix.starttls(site.certificate), tls.connect(dovecot.port, tls.context(site.certificate)):
            wait_until(lambda: is_confined(postfix, "smtpd") and is_confined(dovecot, "imap-login"), "the chroots")


def test_both_start_and_offer_tls_while_the_cluster_is_down(site, tmp_path):
    for node in site.nodes:
        node.stop()
    with (
        Postfix(tmp_path / "postfix", tls=site.snippet("postfix")) as postfix,
        Dovecot(tmp_path / "dovecot", tls=site.snippet("dovecot"), maildir=postfix.maildir) as dovecot,
    ):
        for _ in range(2):
            with pytest.raises(OSError):  # in the handshake: a missing STARTTLS is an AssertionError
                postfix.starttls(site.certificate)
            with pytest.raises(OSError):
                dovecot.read_messages(site.certificate)
        for server in (postfix, dovecot):
            server.wait_for_log("key web needs 2 of 3 nodes", 2)

        for node in site.nodes[1:]:
            node.start()
        postfix.send(site.certificate, message("back again"))
        delivered(postfix, "back again")
        assert len(dovecot.read_messages(site.certificate)) == 1


def test_the_snippets_offer_only_what_a_tls_client_may_sign(shared_site, tmp_path):
    key, trusted = shared_site.key, shared_site.certificate
    with (
        Postfix(tmp_path / "postfix", tls=shared_site.snippet("postfix", key)) as postfix,
        Dovecot(tmp_path / "dovecot", tls=shared_site.snippet("dovecot", key)) as dovecot,
    ):
        for shake in (
            lambda **options: postfix.starttls(trusted, **options),
            lambda **options: tls.connect(dovecot.port, tls.context(trusted, **options)),
        ):
            shake(version=tls.TLS12, ciphers="kRSA:kDHE:kECDHE").close()
            with pytest.raises(OSError):
                shake(version=tls.TLS12, ciphers="kRSA:kDHE")
        for server in (postfix, dovecot):
            server.wait_for_log("no shared cipher")


def test_postfix_with_key_file_and_import_environment(shared_site, tmp_path):
    files = f"smtpd_tls_security_level = may\nsmtpd_tls_key_file = {shared_site.key}\n"
    files += f"smtpd_tls_cert_file = {shared_site.certificate}"
    with Postfix(tmp_path, environment=shared_site.environment, tls=files) as postfix:
        postfix.send(shared_site.certificate, message("key_file"))
        delivered(postfix, "key_file")


def test_postfix_with_an_sni_map(shared_site, tmp_path):
    name, ordinary = f"split.{DOMAIN}", KEYS / "rsa-3072.pem"
    named = tls.self_signed(shared_site.original, tmp_path / "named.crt", [name])
    fallback = tls.self_signed(ordinary, tmp_path / "fallback.crt")
    (tmp_path / "sni").write_text(f"{name} {shared_site.key} {named}\n")
    snippet = shared_site.snippet("postfix", ordinary, fallback)
    postfix = Postfix(tmp_path / "postfix", tls=snippet, settings=f"tls_server_sni_maps = hash:{tmp_path}/sni")
    postfix.tool("postmap", "-F", f"hash:{tmp_path}/sni")
    with postfix:
        for _ in range(3):
            postfix.starttls(named, name).close()
            postfix.starttls(fallback).close()


def test_postfix_with_tlsproxy(shared_site, tmp_path):
    screening = "postscreen_greet_wait = 1s\npostscreen_pipelining_enable = yes\npostscreen_cache_map ="
    with Postfix(tmp_path, tls=shared_site.snippet("postfix"), postscreen=True, settings=screening) as postfix:
        with postfix.starttls(shared_site.certificate):
            assert is_confined(postfix, "tlsproxy")
        postfix.wait_for_log("tlsproxy")
        postfix.wait_for_log("TLS connection established")


def test_postfix_as_a_client_with_a_certificate(shared_site, tmp_path):
    ordinary = KEYS / "rsa-3072.pem"
    trusted = tls.self_signed(ordinary, tmp_path / "receiver.crt")
    demands = "smtpd_tls_security_level = encrypt\nsmtpd_tls_req_ccert = yes\n"
    demands += f"smtpd_tls_CAfile = {shared_site.certificate}"
    with Postfix(tmp_path / "receiver", ordinary, trusted, settings=demands) as receiver:
        hands_over = f"virtual_transport = smtp:[127.0.0.1]:{receiver.port}\nsmtp_tls_security_level = encrypt\n"
        hands_over += f"smtp_tls_chain_files = {shared_site.key_for('sign')}, {shared_site.certificate}"
        with Postfix(tmp_path / "sender", tls=shared_site.snippet("postfix"), settings=hands_over) as sender:
            sender.send(shared_site.certificate, message("handed over"))
            assert b'Client CN "localhost"' in delivered(receiver, "handed over")
