"""One run over the certificates. A failure of one holds up no other."""

import argparse
import contextlib
import io
import os
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509

from renewal import Failure, clients, warn
from renewal.files import FOLDER, STATE, Chain, Files, contents, domains_of, pem, public_key_of, replace, validity
from renewal.revocation import revocation_of
from renewal.schedule import when_due
from renewal.settings import Settings, load_defaults, read_settings

RELOAD_PENDING = STATE / "reload-pending"

COMPROMISED = """the CA has revoked a certificate because its key is compromised.
    A new certificate for the same key would serve the thief too, so none is ordered.
    Replace the key: see "A compromised key" in /usr/share/doc/hermes-cli/renewal.md."""


def check_revocation(files: Files, chain: Chain) -> None:
    """Leaves marks, so that a revocation is still known when the CA cannot be asked again."""
    serial = f"{chain[0].serial_number:x}\n".encode()
    if contents(files.revoked) != serial:
        files.revoked.unlink(missing_ok=True)
    try:
        reason = revocation_of(chain)
    except Failure as error:
        warn(f"{files.certificate}: warning: cannot tell whether it is revoked: {error}")
        return
    if reason is None:
        return
    warn(f"{files.certificate}: the CA has revoked it ({reason.value})")
    replace(files.revoked, serial)
    if reason == x509.ReasonFlags.key_compromise:
        files.compromise_mark(public_key_of(chain[0])).touch()


def check_issued(chain: Chain, request: x509.CertificateSigningRequest) -> None:
    if not chain or public_key_of(chain[0]) != public_key_of(request):
        raise Failure("the ACME client gave no certificate for this key")
    if missing := set(domains_of(request)) - set(domains_of(chain[0])):
        raise Failure(f"the new certificate lacks {', '.join(sorted(missing))}")
    if validity(chain[0])[1] <= datetime.now(UTC):
        raise Failure("the new certificate has expired already; check this machine's clock")


class Run:
    def __init__(self, force: bool, deploy: bool) -> None:
        self.force, self.deploy = force, deploy
        self.failed: set[Files] = set()
        self.pre_hooks_done: set[str] = set()
        self.post_hooks: list[str] = []
        self.renewed_domains: list[str] = []
        self.ordered_domains: list[str] = []

    def note_failure(self, files: Files) -> None:
        self.failed.add(files)
        with contextlib.suppress(OSError):  # a full disk must not end the run
            files.failed.touch()

    def reason_to_order(self, files: Files, settings: Settings, chain: Chain, domains: list[str]) -> str | None:
        if not chain:
            return "there is none for this key"
        if files.revoked.exists():
            return "it is revoked"
        if self.force:
            return "--force was given"
        if (certified := domains_of(chain[0])) and set(domains) - set(certified):
            return "the request has new names"
        if files.certificate.stat().st_mtime_ns < files.request.stat().st_mtime_ns <= time.time_ns():
            return "the request is newer"
        if not settings.automatic:
            print(f"{files.certificate}: not renewed, because {files.settings} says autorenew = False")
            return None
        due = when_due(files, settings, chain[0])
        if due.time <= datetime.now(UTC):
            return due.reason
        print(f"{files.certificate}: not due until {due.time.astimezone(UTC):%F %R} UTC, when {due.reason}")
        return None

    def order(self, files: Files, settings: Settings, request: x509.CertificateSigningRequest) -> Chain:
        """As with certbot, each pre and post hook runs once, however many certificates share it."""
        clients.wait_for_certbot(settings)
        self.ordered_domains += domains_of(request)
        self.post_hooks += settings.hooks["post"]
        for command in settings.hooks["pre"]:
            if command not in self.pre_hooks_done:
                self.pre_hooks_done.add(command)
                clients.run_hook("pre", command)
        try:
            chain = clients.order(settings, request)
            check_issued(chain, request)
        except Failure as error:
            raise Failure(f"{error}\n{files.certificate} stays as it is") from None
        return chain

    def install(self, files: Files, chain: Chain) -> None:
        """The marks come first, so that a run which is cut short leaves its work to the next."""
        if self.deploy:
            files.deploy_pending.touch()
            RELOAD_PENDING.touch()
        replace(files.certificate, pem(chain))
        files.write_parts(chain)
        files.revoked.unlink(missing_ok=True)
        self.renewed_domains += domains_of(chain[0])
        print(f"{files.certificate}: renewed, valid until {validity(chain[0])[1]:%F %R} UTC")

    def run_deploy_hooks(self, files: Files, settings: Settings, domains: list[str]) -> None:
        RELOAD_PENDING.touch()  # hermes-update may have taken the first mark before the files were there
        for command in settings.hooks["deploy"]:
            clients.run_hook("deploy", command, RENEWED_LINEAGE=settings.lineage, RENEWED_DOMAINS=" ".join(domains))
        files.deploy_pending.unlink()

    def attend(self, files: Files) -> None:
        files.state.mkdir(parents=True, exist_ok=True)
        request = files.read_request()
        settings = read_settings(files.settings, domains_of(request))
        chain = files.read_chain()
        if chain and public_key_of(chain[0]) == public_key_of(request):
            files.write_parts(chain)
            check_revocation(files, chain)
        else:
            chain = []
        if files.compromise_mark(public_key_of(request)).exists():
            raise Failure(COMPROMISED)

        if reason := self.reason_to_order(files, settings, chain, domains_of(request)):
            print(f"{files.certificate}: ordering, because {reason}")
            self.install(files, self.order(files, settings, request))
        if self.deploy and files.deploy_pending.exists():
            self.run_deploy_hooks(files, settings, domains_of(request))

    def run_post_hooks(self) -> None:
        failed = " ".join(name for name in self.ordered_domains if name not in self.renewed_domains)
        for command in dict.fromkeys(self.post_hooks):
            clients.run_hook("post", command, RENEWED_DOMAINS=" ".join(self.renewed_domains), FAILED_DOMAINS=failed)

    def reload(self, certificates: list[Files]) -> None:
        program = Path(__file__).parents[1] / "reload"
        if subprocess.call([program], env={**os.environ, "STATE_DIRECTORY": str(STATE)}) != 0:
            warn("A server was not reloaded, and may still have its old certificates. The next run tries again.")
            for files in certificates:
                self.note_failure(files)

    def attend_all(self, certificates: list[Files]) -> None:
        """Those that failed last time come last, so that they cannot use up the others' time."""
        try:
            for files in sorted(certificates, key=lambda each: each.failed.exists()):
                try:
                    self.attend(files)
                except Exception as error:  # whatever one certificate's files provoke, the others must be renewed
                    warn(f"{files.certificate}: {error}".rstrip())
                    self.note_failure(files)
        finally:
            self.run_post_hooks()  # a pre hook may have stopped the web server
        if self.deploy and certificates:
            self.reload(certificates)
        for files in set(certificates) - self.failed:
            files.succeeded.touch()
            files.failed.unlink(missing_ok=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=f"Orders {FOLDER}/NAME.crt for each {FOLDER}/NAME.csr that is due.")
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these certificates")
    parser.add_argument("--force", action="store_true", help="order also those that are not due")
    parser.add_argument("--no-deploy", action="store_true", help="run no deploy hook, and reload no server")
    arguments = parser.parse_intermixed_args()
    known = sorted(path.stem for path in FOLDER.glob("[!.]*.csr"))
    if unknown := [name for name in arguments.names if name not in known]:
        parser.exit(1, f"there is no request {FOLDER}/{unknown[0]}.csr; make one with 'hermes csr'\n")
    arguments.names = list(dict.fromkeys(arguments.names)) or known
    return arguments


def main() -> int:
    arguments = parse_arguments()
    assert isinstance(sys.stdout, io.TextIOWrapper)
    sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.umask(0o022)
    run = Run(arguments.force, deploy=not arguments.no_deploy)
    try:
        load_defaults()
        STATE.mkdir(exist_ok=True)
        with open(STATE / "renew.lock", "w") as lock:
            os.fchmod(lock.fileno(), 0o600)  # or any user could hold it
            clients.take_lock(lock.fileno(), "renew")
            run.attend_all([Files(name) for name in arguments.names])
    except (Failure, OSError, KeyboardInterrupt) as error:
        warn(str(error) or "interrupted")
        return 1
    return 1 if run.failed else 0
