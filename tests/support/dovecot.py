"""Unmodified Dovecot, with its default chrooted login process. Needs root."""

import imaplib
import os
from pathlib import Path

from support import debs, tls
from support.processes import run
from support.server import Server

USER, PASSWORD = "alice", "test password"
VMAIL = debs.ACCOUNTS["vmail"]

# What the two releases spell differently.
DIALECTS = {
    "2.3": {
        "start": "import_environment = $import_environment {names}",
        "mail": """
mail_location = maildir:{maildir}
passdb {{
  driver = passwd-file
  args = {users}
}}
userdb {{
  driver = static
  args = uid=vmail gid=vmail home={maildir}
}}""",
        "pair": "ssl_cert = <{certificate}\nssl_key = <{key}",
        "second pair": "ssl_alt_cert = <{certificate}\nssl_alt_key = <{key}",
        "long-lived": "service imap-login {\n  service_count = 0\n  process_min_avail = 1\n}",
    },
    "2.4": {
        "start": "dovecot_config_version = 2.4.0\ndovecot_storage_version = 2.4.0\n"
        "import_environment {{\n{assignments}\n}}",
        "mail": """
mail_driver = maildir
mail_path = {maildir}
passdb passwd-file {{
  passwd_file_path = {users}
}}
userdb static {{
  fields {{
    uid = vmail
    gid = vmail
    home = {maildir}
  }}
}}""",
        "pair": "ssl_server_cert_file = {certificate}\nssl_server_key_file = {key}",
        "second pair": "ssl_server_alt_cert_file = {certificate}\nssl_server_alt_key_file = {key}",
        "long-lived": "service imap-login {\n  restart_request_count = unlimited\n  process_min_avail = 1\n}",
    },
}


def make_maildir(folder) -> Path:
    for part in (folder, folder / "cur", folder / "new", folder / "tmp"):
        part.mkdir(exist_ok=True)
        os.chown(part, VMAIL, VMAIL)
    return folder


class Dovecot(Server):
    """Serves USER's maildir over IMAPS. Each connection gets a new login process, unless long_lived.
    Without a key or `tls` it cannot start until `adopt` gives it a key."""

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
        self.tree = debs.unpacked("dovecot-core", "dovecot-imapd")
        self.inside = debs.as_if_installed(self.tree, self.folder)
        self.release = self.tool("dovecot", "--version").stdout[:3]
        self.dialect = DIALECTS[self.release]
        variables = environment or {}
        assignments = "\n".join(f"{name} = {value}" for name, value in variables.items())
        users = self.write("users", f"{USER}:{{PLAIN}}{PASSWORD}")
        self.configuration = self.write(
            "dovecot.conf",
            f"""
{self.dialect["start"].format(names=" ".join(variables), assignments=assignments)}
state_dir = /run/dovecot-state
log_path = {self.log}
protocols = imap
listen = 127.0.0.1
mail_max_userip_connections = 0
{self.dialect["mail"].format(maildir=self.maildir, users=users)}
service imap-login {{
  inet_listener imap {{
    port = 0
  }}
  inet_listener imaps {{
    port = {self.port}
  }}
}}
{self.dialect["long-lived"] if long_lived else ""}
{tls or (self.dialect["pair"].format(key=key, certificate=certificate) if key else "")}
{settings}
""",
        )
        self.runs(*self.inside, "/usr/sbin/dovecot", "-F", "-c", self.configuration)

    def tool(self, name, *arguments, **options):
        return run(*self.inside, name, *arguments, env={**os.environ, "PATH": "/usr/sbin:/usr/bin"}, **options)

    def append(self, lines):
        self.configuration.write_text(f"{self.configuration.read_text()}{lines}\n")
        return self

    def snippet(self, site):
        """What `hermes config dovecot` prints beside this Dovecot."""
        files = ["--key", site.key, "--certificate", site.certificate, "--openssl-conf", site.openssl_conf]
        return self.tool(site.program("hermes"), "config", "dovecot", *files).stdout

    def adopt(self, site):
        return self.append(self.snippet(site))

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
