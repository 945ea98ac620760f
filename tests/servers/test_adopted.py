"""What `hermes adopt` adds to Dovecot, in both of its releases. tests/deploy/test_adopt.py has the other servers."""

import contextlib
import signal

import pytest
from hermes_adopt.server.servers import dovecot_lines
from support import tls
from support.dovecot import Dovecot
from support.processes import wait_until
from support.site import KEYS

pytestmark = pytest.mark.root


def test_a_running_dovecot_takes_the_provider_with_a_reload(shared_site, tmp_path):
    ordinary = KEYS / "rsa-3072.pem"
    with Dovecot(tmp_path / "dovecot", ordinary, tls.self_signed(ordinary, tmp_path / "former.crt")) as dovecot:
        settings = dovecot.tool("doveconf", "-c", dovecot.configuration, "libexec_dir", "service").stdout
        dovecot.append(dovecot_lines(dovecot.snippet(shared_site), settings, shared_site.openssl_conf))
        dovecot.append(dovecot.dialect["pair"].format(key=shared_site.key, certificate=shared_site.certificate))
        dovecot.process.send_signal(signal.SIGHUP)

        def greets():
            with contextlib.suppress(OSError), tls.connect(dovecot.port, tls.context(shared_site.certificate)) as imap:
                return imap.recv(100).startswith(b"* OK")

        wait_until(greets, "the split key to serve")
