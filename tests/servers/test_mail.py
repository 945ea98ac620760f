"""Unmodified Postfix and Dovecot in their chroots, configured by `hermes config`."""

import contextlib
import os
import shutil
import signal
import socket
import time
from pathlib import Path

import pytest
from support import tls
from support.dovecot import Dovecot
from support.postfix import DOMAIN, MAILBOX, SENDER, STRANGER, Postfix
from support.processes import free_port, run, wait_until
from support.site import KEYS

pytestmark = pytest.mark.root

each_login_mode = pytest.mark.parametrize("long_lived", [False, True], ids=["process per login", "long-lived"])


def message(subject):
    return f"Subject: {subject}\r\n\r\nHello\r\n".encode()


def delivered(postfix, subject):
    return wait_until(lambda: [mail for mail in postfix.delivered() if subject.encode() in mail], subject)[0]


def succeeds(action, *arguments, **options):
    try:
        connection = action(*arguments, **options)
    except OSError:
        return False
    if connection:
        connection.close()
    return True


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
        Postfix(tmp_path / "postfix").adopt(site) as postfix,
        Dovecot(tmp_path / "dovecot", maildir=postfix.maildir, long_lived=long_lived).adopt(site) as dovecot,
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
        Postfix(tmp_path / "postfix").adopt(site) as postfix,
        Dovecot(tmp_path / "dovecot", maildir=postfix.maildir).adopt(site) as dovecot,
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
        wait_until(lambda: succeeds(postfix.send, site.certificate, message("back again")), "a handshake")
        delivered(postfix, "back again")
        assert len(dovecot.read_messages(site.certificate)) == 1


def test_the_snippets_offer_only_what_a_tls_client_may_sign(shared_site, tmp_path):
    trusted = shared_site.certificate
    with (
        Postfix(tmp_path / "postfix").adopt(shared_site) as postfix,
        Dovecot(tmp_path / "dovecot").adopt(shared_site) as dovecot,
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
    postfix = Postfix(tmp_path / "postfix", settings=f"tls_server_sni_maps = hash:{tmp_path}/sni")
    postfix.adopt(shared_site, "--key", ordinary, "--certificate", fallback)
    postfix.tool("postmap", "-F", f"hash:{tmp_path}/sni")
    with postfix:
        for _ in range(3):
            postfix.starttls(named, name).close()
            postfix.starttls(fallback).close()


def test_postfix_with_tlsproxy(shared_site, tmp_path):
    screening = "postscreen_greet_wait = 1s\npostscreen_pipelining_enable = yes\npostscreen_cache_map ="
    with Postfix(tmp_path, postscreen=True, settings=screening).adopt(shared_site) as postfix:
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
        with Postfix(tmp_path / "sender", settings=hands_over).adopt(shared_site) as sender:
            sender.send(shared_site.certificate, message("handed over"))
            assert b'Client CN "localhost"' in delivered(receiver, "handed over")


# Nothing that a server had is lost.

ORDINARY = KEYS / "rsa-3072.pem"
RSA_128, RSA_256 = "ECDHE-RSA-AES128-GCM-SHA256", "ECDHE-RSA-AES256-GCM-SHA384"
ONLY_EC = {"version": tls.TLS12, "ciphers": "aECDSA"}
ONLY_RSA = {"version": tls.TLS12, "ciphers": "aRSA"}
BLOCKED = f"mallory@{DOMAIN}"
BLOCKLIST = f"check_sender_access inline:{{ {{ {BLOCKED} = REJECT don't }} }}"


@pytest.fixture
def ec(tmp_path):
    """An ordinary EC key and its certificate."""
    key = tmp_path / "ec.key"
    run("openssl", "ecparam", "-genkey", "-name", "prime256v1", "-out", key)  # its parameters come first
    return key, tls.self_signed(key, tmp_path / "ec.crt")


@pytest.fixture
def former(tmp_path):
    """The RSA key and certificate that the server had."""
    return ORDINARY, tls.self_signed(ORDINARY, tmp_path / "former.crt")


def joined(path, *files):
    path.write_text("".join(file.read_text() for file in files))
    return path


def service(*overrides):
    """A port, and the entry in master.cf of an smtpd on it."""
    port = free_port()
    options = "".join(f"\n  -o {{ {override} }}" for override in overrides)
    return port, f"127.0.0.1:{port} inet n - y - - smtpd{options}\n"


@pytest.mark.parametrize("mandatory", ["smtpd_tls_security_level = encrypt", "smtpd_enforce_tls = yes"])
def test_postfix_keeps_mandatory_tls_and_its_floor(shared_site, tmp_path, mandatory):
    floor = "smtpd_tls_mandatory_protocols = >=TLSv1.3\nsmtpd_tls_protocols = >=TLSv1.3"
    optional, entry = service("smtpd_tls_security_level = may")
    with Postfix(tmp_path, settings=f"{mandatory}\n{floor}", services=entry).adopt(shared_site) as postfix:
        assert postfix.answer_in_clear() == 530
        for port in (postfix.port, optional):
            assert succeeds(postfix.starttls, shared_site.certificate, port=port, version=tls.TLS13)
            assert not succeeds(postfix.starttls, shared_site.certificate, port=port, version=tls.TLS12)


def test_postfix_keeps_a_service_that_enforces_tls_the_old_way(shared_site, tmp_path):
    port, entry = service("smtpd_enforce_tls = yes")
    postfix = Postfix(tmp_path, services=entry)
    assert "-o smtpd_tls_security_level=may" in postfix.snippet(shared_site).stdout
    with postfix.adopt(shared_site):
        assert postfix.answer_in_clear(port=port) == 530
        postfix.starttls(shared_site.certificate, port=port).close()


def test_postfix_with_tls_switched_off_is_told_how_to_switch_it_on(shared_site, tmp_path):
    postfix = Postfix(tmp_path, settings="smtpd_tls_security_level = none")
    (advice,) = [line for line in postfix.snippet(shared_site).stdout.splitlines() if "level=" in line]
    postfix.adopt(shared_site)
    assert postfix.tool("postconf", "-h", "smtpd_tls_security_level").stdout == "none\n"
    postfix.tool("sh", "-ec", advice.removeprefix("#"))
    postfix.age_files()
    with postfix:
        postfix.starttls(shared_site.certificate).close()


def test_postfix_keeps_exclusions_restrictions_and_milters(shared_site, tmp_path):
    own, own_entry = service("smtpd_tls_exclude_ciphers = AES256", "smtpd_sender_restrictions = reject_unlisted_sender")
    with socket.socket() as milter:  # it never listens, so a Postfix that still consults it refuses mail
        milter.bind(("127.0.0.1", 0))
        filtered, filtered_entry = service("filters = inet:{}:{}".format(*milter.getsockname()))
        settings = f"smtpd_tls_exclude_ciphers = AES128\nsmtpd_sender_restrictions = {BLOCKLIST}\n"
        settings += "filters =\nsmtpd_milters = $filters\nmilter_default_action = reject"
        with Postfix(tmp_path, settings=settings, services=own_entry + filtered_entry).adopt(shared_site) as postfix:
            for port, excluded, allowed in ((postfix.port, RSA_128, RSA_256), (own, RSA_256, RSA_128)):
                options = {"port": port, "version": tls.TLS12}
                assert not succeeds(postfix.starttls, shared_site.certificate, ciphers=excluded, **options)
                with postfix.starttls(shared_site.certificate, ciphers=f"kRSA:{allowed}", **options) as smtp:
                    assert smtp.sock.cipher()[0] == allowed
            assert postfix.answer_in_clear() == 250
            assert postfix.answer_in_clear(BLOCKED) == 554
            assert postfix.answer_in_clear(recipient="somebody@elsewhere.test") == 554
            assert postfix.answer_in_clear(MAILBOX, port=own) == 250
            assert postfix.answer_in_clear(port=own) == 550
            with pytest.raises(OSError, match="554"):
                postfix.connect(filtered)


def test_postfix_can_be_configured_twice(shared_site, tmp_path, ec, former):
    _, entry = service(f"smtpd_sender_restrictions = {BLOCKLIST}", "smtpd_tls_exclude_ciphers = kRSA")
    chains = "smtpd_tls_chain_files = {} {} {} {}".format(*former, *ec)
    postfix = Postfix(tmp_path / "postfix", settings=chains, services=entry).adopt(shared_site)
    once = postfix.tool("sh", "-ec", "postconf -n; postconf -M")
    assert postfix.adopt(shared_site).tool("sh", "-ec", "postconf -n; postconf -M").stdout == once.stdout
    assert once.stderr == ""


@pytest.mark.parametrize("form", ["four files", "two files", "older parameters"])
def test_postfix_keeps_a_second_certificate(shared_site, tmp_path, ec, former, form):
    both = joined(tmp_path / "former.pem", *former)
    settings = {
        "four files": "at = {}\nsmtpd_tls_chain_files = $at, {},\n  {}, {}".format(*former, *ec),
        "two files": f"smtpd_tls_chain_files = {joined(tmp_path / 'ec.pem', *ec)} {both}",
        "older parameters": "smtpd_tls_cert_file = {}\nsmtpd_tls_eckey_file = {}\nsmtpd_tls_eccert_file = {}".format(
            both, *ec
        ),
    }[form]
    own, entry = service(f"smtpd_tls_{'cert_file' if form == 'older parameters' else 'chain_files'} = {both}")
    with Postfix(tmp_path / "postfix", settings=settings, services=entry).adopt(shared_site) as postfix:
        postfix.starttls(ec[1], **ONLY_EC).close()
        postfix.starttls(shared_site.certificate, **ONLY_RSA).close()
        postfix.starttls(former[1], port=own, **ONLY_RSA).close()


def test_postfix_gets_no_commands_that_would_lose_something(shared_site, tmp_path, ec, former):
    for settings, cause in (
        ("tls_config_file = /etc/postfix/strict.cnf", "--openssl-conf /etc/postfix/strict.cnf"),
        ("tls_config_name = strict", "tls_config_name"),
        (f"smtpd_tls_chain_files = {joined(tmp_path / 'all.pem', *former, *ec)}", "all.pem mixes an RSA chain"),
        (f"smtpd_tls_chain_files = {tmp_path}/gone.pem", "gone.pem: No such file"),
        ("no setting", "postconf failed"),
    ):
        result = Postfix(tmp_path / "postfix", settings=settings).snippet(shared_site, check=False)
        assert (result.returncode, result.stdout) == (1, "")
        assert cause in result.stderr


@pytest.mark.parametrize("server, advice", [("postfix", "on the mail server"), ("dovecot", "dovecot-2.4")])
def test_a_server_that_is_not_installed_is_not_guessed_at(shared_site, tmp_path, server, advice):
    assert advice in shared_site.refused("config", server, env={"PATH": str(tmp_path)})


def test_dovecot_keeps_its_floor(shared_site, tmp_path):
    with Dovecot(tmp_path, settings="ssl_min_protocol = TLSv1.3").adopt(shared_site) as dovecot:
        assert succeeds(tls.connect, dovecot.port, tls.context(shared_site.certificate, tls.TLS13))
        assert not succeeds(tls.connect, dovecot.port, tls.context(shared_site.certificate, tls.TLS12))


def test_dovecot_keeps_its_ciphers_variables_and_second_certificate(shared_site, tmp_path, ec, former):
    dovecot = Dovecot(tmp_path / "dovecot", *former, {"KEPT": "yes"}, settings="ssl_cipher_list = AES256+AESGCM")
    dovecot.append(dovecot.dialect["second pair"].format(key=ec[0], certificate=ec[1]))
    with dovecot.adopt(shared_site):
        assert not succeeds(tls.connect, dovecot.port, tls.context(shared_site.certificate, tls.TLS12, RSA_128))
        with tls.connect(dovecot.port, tls.context(shared_site.certificate, tls.TLS12, f"kRSA:{RSA_256}")) as imap:
            assert imap.cipher()[0] == RSA_256
        tls.connect(dovecot.port, tls.context(ec[1], **ONLY_EC)).close()
        assert "KEPT" in dovecot.tool("doveconf", "-c", dovecot.configuration, "import_environment").stdout


def test_dovecot_replaces_the_main_certificate_and_keeps_those_of_other_names(shared_site, tmp_path, former):
    dovecot = Dovecot(tmp_path / "dovecot", *former)
    if dovecot.release == "2.4":
        dovecot.append("ssl_server {{\n  key_file = {}\n  cert_file = {}\n}}".format(*former))
    other = tls.self_signed(ORDINARY, tmp_path / "other.crt", ["other.test"])
    dovecot.append(f"local_name other.test {{\n{dovecot.dialect['pair'].format(key=ORDINARY, certificate=other)}\n}}")
    with dovecot.adopt(shared_site):
        tls.connect(dovecot.port, tls.context(shared_site.certificate)).close()
        tls.connect(dovecot.port, tls.context(other), "other.test").close()


def test_dovecot_takes_the_lines_as_a_drop_in_among_debians_files(shared_site, tmp_path, former):
    dovecot = Dovecot(tmp_path / "dovecot", *former)
    stock = (dovecot.tree / "usr/share/dovecot/conf.d/10-ssl.conf").read_text()
    private = tmp_path / "private"
    private.mkdir()
    for file, name in zip(former, ("dovecot.key", "dovecot.pem"), strict=True):
        shutil.copy(file, private / name)
    assert dovecot.snippet(shared_site) == shared_site.snippet(f"dovecot-{dovecot.release}")
    with dovecot.append(stock.replace("/etc/dovecot/private", str(private))).adopt(shared_site):
        assert dovecot.read_messages(shared_site.certificate) == []


# While its key cannot sign, Postfix defers mail in clear text.

DEFERRED = "TLS is unavailable for the moment"


def sending_postfix(folder, receiver):
    """It hands all its mail to the receiver, with opportunistic TLS, and falls back to clear text after a second."""
    settings = f"""
virtual_transport = smtp:[127.0.0.1]:{receiver.port}
smtp_bind_address = {STRANGER}
smtp_tls_security_level = may
minimal_backoff_time = 1s
"""
    return Postfix(folder, settings=settings)


def submit(postfix, subject, source=STRANGER):
    with postfix.connect(source=source) as smtp:
        smtp.sendmail(SENDER, MAILBOX, message(subject))


def retry_until(sender, text):
    def logged():
        sender.tool("postqueue", "-f")
        return text in sender.output()

    wait_until(logged, f"{text!r} in {sender.log}", 60)


def stop_nodes(site):
    for node in site.nodes[1:]:
        node.stop()


def test_an_unguarded_postfix_would_get_mail_in_clear(site, tmp_path):
    """The control for the next test: this sender does fall back."""
    receiver = Postfix(tmp_path / "receiver", site.key, site.certificate, site.environment)
    stop_nodes(site)
    with receiver, sending_postfix(tmp_path / "sender", receiver) as sender:
        submit(sender, "exposed")
        retry_until(sender, "status=sent")
        assert b"using TLS" not in delivered(receiver, "exposed")


@pytest.mark.parametrize("fault", ["refusing", "silent"])
def test_a_sending_postfix_waits_for_the_nodes(site, tmp_path, fault):
    conf = site.write_openssl_conf("usual.cnf") if fault == "silent" else site.openssl_conf
    receiver = Postfix(tmp_path / "receiver").adopt(site, "--openssl-conf", conf)
    with receiver, sending_postfix(tmp_path / "sender", receiver) as sender:
        wait_until(lambda: receiver.answer_in_clear() == 250, "the guard to see the key sign")
        for node in site.nodes[1:]:
            node.freeze() if fault == "silent" else node.stop()
        submit(sender, "confidential")
        retry_until(sender, DEFERRED)
        assert "status=bounced" not in sender.output()
        assert receiver.delivered() == []

        for node in site.nodes[1:]:
            node.thaw() if fault == "silent" else node.start()
        retry_until(sender, "status=sent")
        assert b"using TLS" in delivered(receiver, "confidential")


def test_only_mail_that_may_have_fallen_back_is_deferred(site, tmp_path, ec, former):
    own, own_entry = service(f"smtpd_sender_restrictions = {BLOCKLIST}, permit", "smtpd_delay_reject = no")
    plain, plain_entry = service("smtpd_tls_security_level = none")
    settings = "smtpd_tls_chain_files = {} {} {} {}\n".format(*former, *ec)
    settings += f"smtpd_client_restrictions = permit\nsmtpd_sender_restrictions = {BLOCKLIST}, permit"
    with Postfix(tmp_path / "postfix", settings=settings, services=own_entry + plain_entry).adopt(site) as postfix:
        assert postfix.answer_in_clear() == 250
        assert is_confined(postfix, "postfix-guard")
        stop_nodes(site)
        for port in (postfix.port, own):
            assert postfix.answer_in_clear(port=port) == 450  # though the key signed a moment ago
            assert postfix.answer_in_clear(BLOCKED, port=port) == 554
            assert postfix.answer_in_clear(recipient="somebody@elsewhere.test", port=port) == 554
        assert postfix.answer_in_clear(port=plain) == 250
        submit(postfix, "local", source="127.0.0.1")
        postfix.send(ec[1], message("other key"), **ONLY_EC)
        for subject in ("local", "other key"):
            delivered(postfix, subject)


def test_mail_in_clear_is_taken_again_once_late_handshakes_have_had_time_to_fail(site, tmp_path):
    with Postfix(tmp_path).adopt(site) as postfix:
        stop_nodes(site)
        assert postfix.answer_in_clear() == 450
        before_the_return = time.monotonic()
        site["n2"].start()
        wait_until(lambda: postfix.answer_in_clear() == 250, "mail in clear to be taken again")
        assert time.monotonic() - before_the_return >= 5  # a slow machine only adds to it


def test_local_mail_does_not_wait_behind_a_trial_of_the_key(site, tmp_path):
    with Postfix(tmp_path).adopt(site) as postfix, contextlib.closing(postfix.connect()) as waiting:
        for node in site.nodes:
            node.freeze()
        waiting.ehlo()
        waiting.mail(SENDER)
        waiting.putcmd("RCPT", f"TO:<{MAILBOX}>")
        wait_until(lambda: postfix.pids_of("postfix-guard"), "the guard to be asked")
        submit(postfix, "local", source="127.0.0.1")
        delivered(postfix, "local")


def test_a_revoked_key_file_defers_mail_until_postfix_reloads_a_new_one(site, tmp_path):
    with Postfix(tmp_path).adopt(site) as postfix:
        assert postfix.answer_in_clear() == 250
        site.hermes("revoke", "web", "www")
        assert postfix.answer_in_clear() == 450

        (guard,) = postfix.pids_of("postfix-guard")
        site.grant("web", "mx").replace(site.key)
        postfix.signal_and_wait(signal.SIGHUP, "reload")
        wait_until(lambda: not Path(f"/proc/{guard}").exists(), "the old guard to end")
        assert postfix.answer_in_clear() == 250


def test_a_key_that_postfix_cannot_load_defers_mail(shared_site, tmp_path):
    with Postfix(tmp_path).adopt(shared_site, "--key", tmp_path / "missing.key") as postfix:
        assert postfix.answer_in_clear() == 450


@pytest.mark.parametrize("code", [450, 550])
def test_without_its_guard_postfix_takes_no_mail_in_clear_and_bounces_none(shared_site, tmp_path, code):
    settings = f"plaintext_reject_code = {code}\nsmtpd_policy_service_default_action = DUNNO\n"
    postfix = Postfix(tmp_path, settings=settings + "smtpd_policy_service_try_limit = 1").adopt(shared_site)
    postfix.tool("postconf", "-MX", "hermes-guard/unix")
    postfix.age_files()
    with postfix:
        assert postfix.answer_in_clear() == 450
        if code == 450:
            postfix.send(shared_site.certificate, message("encrypted"))
            delivered(postfix, "encrypted")


def test_the_guard_can_be_removed_as_the_manual_says(shared_site, tmp_path):
    postfix = Postfix(tmp_path, settings=f"smtpd_sender_restrictions = {BLOCKLIST}").adopt(shared_site)
    postfix.tool("sh", "-ec", "postconf -e hermes_guard=; postconf -MX hermes-guard/unix")
    postfix.age_files()
    with postfix:
        assert (postfix.answer_in_clear(), postfix.answer_in_clear(BLOCKED)) == (250, 554)


def test_the_guard_is_not_for_running_by_hand(prefix):
    result = run(next(prefix.rglob("postfix-guard")), check=False)
    assert result.returncode == 1
    assert "hermes config postfix" in result.stderr
