"""Unmodified Postfix, with its daemons in a bare chroot. It takes mail for one mailbox and relays none. Needs root."""

import os
import smtplib

from support import debs, tls
from support.dovecot import USER, VMAIL, make_maildir
from support.processes import run, wait_until
from support.server import Server

DOMAIN = "hermes.test"
MAILBOX = f"{USER}@{DOMAIN}"
SENDER = f"bob@{DOMAIN}"
STRANGER = "127.0.0.2"  # a client address that passes for another machine's
QUEUES = "active bounce corrupt defer deferred flush hold incoming maildrop private public saved trace"

# service type private unprivileged chroot wakeup limit command
SERVICES = """
pickup    unix       n - y 60    1 pickup
cleanup   unix       n - y -     0 cleanup
qmgr      unix       n - n 300   1 qmgr
tlsmgr    unix       - - y 1000? 1 tlsmgr
rewrite   unix       - - y -     - trivial-rewrite
bounce    unix       - - y -     0 bounce
defer     unix       - - y -     0 bounce
trace     unix       - - y -     0 bounce
proxymap  unix       - - n -     - proxymap
smtp      unix       - - y -     - smtp
error     unix       - - y -     - error
retry     unix       - - y -     - error
flush     unix       n - y 1000? 0 flush
virtual   unix       - n n -     - virtual
anvil     unix       - - y -     1 anvil
scache    unix       - - y -     1 scache
tlsproxy  unix       - - y -     0 tlsproxy
postlog   unix-dgram n - n -     1 postlogd
"""


class Postfix(Server):
    """With `postscreen`, that daemon answers the port, and tlsproxy does its TLS. `services` adds to master.cf.
    Without a key or `tls` it offers no TLS, until `adopt` gives it a key."""

    def __init__(
        self,
        folder,
        key=None,
        certificate=None,
        environment=None,
        postscreen=False,
        maildir=None,
        tls=None,
        settings="",
        services="",
    ):
        super().__init__(folder, environment)
        self.maildir = make_maildir(maildir or self.folder / "maildir")
        self.queue, self.etc = self.folder / "queue", self.folder / "etc"
        self.make_folders()
        tls = tls or (f"smtpd_tls_security_level = may\nsmtpd_tls_chain_files = {key}, {certificate}" if key else "")
        self.write("etc/main.cf", f"{self.base_settings(environment or ())}\n{tls}\n{settings}\n")
        entry = "1 postscreen\nsmtpd pass - - y - - smtpd" if postscreen else "- smtpd"
        self.write("etc/master.cf", f"127.0.0.1:{self.port} inet n - y - {entry}{SERVICES}{services}\n")
        self.age_files()
        self.inside = debs.as_if_installed(debs.unpacked("postfix"), self.folder)
        self.runs(*self.inside, "/usr/lib/postfix/sbin/master", "-c", self.etc, "-s")

    def start(self):
        """The first port opens before those of the other services."""
        starts = self.output().count("daemon started") if self.log.exists() else 0
        super().start()
        wait_until(lambda: self.output().count("daemon started") > starts, "Postfix's services")
        return self

    def age_files(self):
        for name in ("main.cf", "master.cf"):
            os.utime(self.etc / name, (0, 0))  # Postfix waits for a file that has just been written

    def make_folders(self):
        for folder in (self.etc, self.queue, self.queue / "pid"):
            folder.mkdir(exist_ok=True)
        for folder in (self.folder / "data", *(self.queue / name for name in QUEUES.split())):
            folder.mkdir(exist_ok=True)
            os.chown(folder, debs.ACCOUNTS["postfix"], debs.ACCOUNTS["postdrop"])

    def base_settings(self, variables):
        return f"""
compatibility_level = 3.6
import_environment = MAIL_CONFIG TZ LANG=C {" ".join(variables)}
queue_directory = {self.queue}
data_directory = {self.folder}/data
meta_directory = {self.etc}
maillog_file = {self.log}
maillog_file_prefixes = {self.folder}
myhostname = mail{self.port}.{DOMAIN}
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
mydestination =
mynetworks =
alias_maps =
smtpd_peername_lookup = no
smtpd_relay_restrictions = reject_unauth_destination
default_transport = error:this server sends no mail
relay_transport = $default_transport
smtp_dns_support_level = disabled
smtpd_tls_loglevel = 1
smtpd_tls_received_header = yes
virtual_mailbox_domains = {DOMAIN}
virtual_mailbox_base = {self.maildir.parent}
virtual_mailbox_maps = inline:{{{MAILBOX}={self.maildir.name}/}}
virtual_uid_maps = static:{VMAIL}
virtual_gid_maps = static:{VMAIL}
"""

    def tool(self, name, *arguments, **options):
        """Runs one of Postfix's commands, such as postmap, on this instance."""
        variables = {**self.options["env"], "MAIL_CONFIG": str(self.etc), "PATH": "/usr/sbin:/usr/bin"}
        return run(*self.inside, name, *arguments, env=variables, **options)

    def snippet(self, site, *arguments, **options):
        """Runs `hermes config postfix` beside this instance. The arguments override the site's files."""
        files = ["--key", site.key, "--certificate", site.certificate, "--openssl-conf", site.openssl_conf]
        return self.tool(site.program("hermes"), "config", "postfix", *files, *arguments, **options)

    def adopt(self, site, *arguments):
        """Does what `hermes config postfix` says."""
        commands = self.snippet(site, *arguments).stdout
        unhurried = 'postconf() { command postconf "$@" && touch -d @0 "$MAIL_CONFIG"/*.cf; }\n'
        assert self.tool("sh", "-e", input=unhurried + commands).stderr == ""
        return self

    def connect(self, port=None, source=STRANGER) -> smtplib.SMTP:
        return smtplib.SMTP("127.0.0.1", port or self.port, f"client.{DOMAIN}", tls.TIMEOUT, (source, 0))

    def answer_in_clear(self, sender=SENDER, recipient=MAILBOX, **options) -> int:
        """The code with which it takes or refuses a recipient, without TLS."""
        with self.connect(**options) as smtp:
            smtp.ehlo()
            code = smtp.mail(sender)[0]
            return smtp.rcpt(recipient)[0] if code == 250 else code

    def starttls(self, trusted, server_name="localhost", port=None, **options) -> smtplib.SMTP:
        """An SMTP session after STARTTLS, with the certificate verified."""
        smtp = self.connect(port)
        try:
            smtp.ehlo()
            assert smtp.has_extn("starttls"), f"Postfix offers no TLS:\n{self.output()}"
            assert smtp.docmd("STARTTLS")[0] == 220, self.output()
            smtp.sock = tls.context(trusted, **options).wrap_socket(smtp.sock, server_hostname=server_name)
            smtp.file = None
            smtp.ehlo()
        except BaseException:
            smtp.close()
            raise
        return smtp

    def send(self, trusted, message, **options):
        with self.starttls(trusted, **options) as smtp:
            smtp.sendmail(SENDER, MAILBOX, message)

    def delivered(self) -> list[bytes]:
        return [path.read_bytes() for part in ("new", "cur") for path in (self.maildir / part).iterdir()]
