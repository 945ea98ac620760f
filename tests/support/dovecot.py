"""Unmodified Dovecot, with its default chrooted login process. Needs root."""

import imaplib
import os
from pathlib import Path

from support import debs, tls
from support.server import Server

USER, PASSWORD = "alice", "test password"
VMAIL = debs.ACCOUNTS["vmail"]

LONG_LIVED = "service imap-login {\n  service_count = 0\n  process_min_avail = 1\n}"


def make_maildir(folder) -> Path:
    for part in (folder, folder / "cur", folder / "new", folder / "tmp"):
        part.mkdir(exist_ok=True)
        os.chown(part, VMAIL, VMAIL)
    return folder


class Dovecot(Server):
    """Serves USER's maildir over IMAPS. Each connection gets a new login process, unless long_lived."""

    def __init__(
        self,
        folder,
        key=None,
        certificate=None,
        environment=None,
        long_lived=False,
        maildir=None,
        tls=None,
        settings="",
    ):
        super().__init__(folder, environment)
        self.maildir = make_maildir(maildir or self.folder / "maildir")
        tls = tls or f"ssl_cert = <{certificate}\nssl_key = <{key}"
        configuration = self.write(
            "dovecot.conf",
            f"""
import_environment = $import_environment {" ".join(environment or ())}
state_dir = /run/dovecot-state
log_path = {self.log}
protocols = imap
listen = 127.0.0.1
mail_location = maildir:{self.maildir}
mail_max_userip_connections = 0
passdb {{
  driver = passwd-file
  args = {self.write("users", f"{USER}:{{PLAIN}}{PASSWORD}")}
}}
userdb {{
  driver = static
  args = uid=vmail gid=vmail home={self.maildir}
}}
service imap-login {{
  inet_listener imap {{
    port = 0
  }}
  inet_listener imaps {{
    port = {self.port}
  }}
}}
{LONG_LIVED if long_lived else ""}
{tls}
{settings}
""",
        )
        inside = debs.as_if_installed(debs.unpacked("dovecot-core", "dovecot-imapd"), self.folder)
        self.runs(*inside, "/usr/sbin/dovecot", "-F", "-c", configuration)

    def add_message(self, message: bytes):
        path = self.maildir / "new" / os.urandom(8).hex()
        path.write_bytes(message)
        os.chown(path, VMAIL, VMAIL)

    def read_messages(self, trusted) -> list[bytes]:
        """Logs in over IMAPS, trusting that certificate file, and fetches the inbox."""
        with imaplib.IMAP4_SSL("127.0.0.1", self.port, ssl_context=tls.context(trusted), timeout=tls.TIMEOUT) as imap:
            imap.login(USER, PASSWORD)
            if imap.select(readonly=True)[1] == [b"0"]:
                return []
            return [part[1] for part in imap.fetch("1:*", "(RFC822)")[1] if isinstance(part, tuple)]
