"""Running certbot, dehydrated and hooks."""

import contextlib
import fcntl
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from renewal import Failure, warn
from renewal.files import FOLDER, Chain, contents, parse_chain
from renewal.settings import Settings

TIME_LIMIT_SECONDS = 1800  # a DNS plugin may wait for many minutes
CLEAN_UP_SECONDS = 20


def with_provider() -> dict[str, str]:
    """`nginx -t` and `nginx -s reload` read the key files, and without its module nginx needs this for that."""
    configuration = FOLDER / "openssl.cnf"
    return ({"OPENSSL_CONF": str(configuration)} if configuration.exists() else {}) | dict(os.environ)


def run_limited(words: Sequence[str], **options: Any) -> int:
    """Returns the exit status. One that hangs or is interrupted may clean up, and is then ended with its children."""
    with subprocess.Popen(words, stdin=subprocess.DEVNULL, start_new_session=True, **options) as child:
        try:
            return child.wait(TIME_LIMIT_SECONDS)
        except subprocess.TimeoutExpired:
            raise Failure(f"{words[0]} was stopped after {TIME_LIMIT_SECONDS} s") from None
        finally:
            if child.returncode is None:
                with contextlib.suppress(subprocess.TimeoutExpired, ProcessLookupError):
                    os.killpg(child.pid, signal.SIGTERM)
                    child.wait(CLEAN_UP_SECONDS)
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)


def call(words: Sequence[str], environment: dict[str, str] | None = None) -> str:
    """Returns the output. On failure that is passed on too, for certbot gives the CA's reason there."""
    # Files rather than pipes, which a server that a plugin starts would hold open.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            status = run_limited(words, stdout=output, stderr=errors, env=environment)
        except FileNotFoundError:
            raise Failure(f"{words[0]} is not installed") from None
        output.seek(0)
        errors.seek(0)
        said, complaints = (each.read().decode(errors="replace") for each in (output, errors))
    if status != 0:
        lines = [f"    {line}" for line in f"{said}\n{complaints}".splitlines() if line.strip()]
        raise Failure("\n".join([f"{words[0]} failed:", *lines]))
    return said


def server_of(settings: Settings) -> str:
    """The address of the CA's directory."""
    if settings.server:
        return settings.server
    found = re.search(r'(?m)^declare \S+ CA="(.+)"$', call(["dehydrated", "--env", *settings.options]))
    if not found:
        raise Failure("'dehydrated --env' names no CA")
    return found[1]


def wait_for_certbot(settings: Settings) -> None:
    """certbot's own timer holds this lock for minutes, and a second certbot would give up at once."""
    if settings.client == "certbot":
        with contextlib.suppress(FileNotFoundError), open(settings.certbot_folder / ".certbot.lock", "r+") as lock:
            take_lock(lock.fileno(), "certbot")


def take_lock(descriptor: int, holder: str) -> None:
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        print(f"Waiting for another run of {holder} to end")
        fcntl.lockf(descriptor, fcntl.LOCK_EX)


def order(settings: Settings, request: x509.CertificateSigningRequest) -> Chain:
    """Neither client runs certbot's pre, post or deploy hooks for a request."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "request.pem")
        path.write_bytes(request.public_bytes(Encoding.PEM))
        if settings.client == "dehydrated":
            # The CA's answer has the chain. --full-chain would add another, and fails where a certificate names none.
            return parse_chain(call(["dehydrated", "--signcsr", str(path), *settings.options]).encode())
        outputs = [f"--{part}-path={scratch}/{part}.pem" for part in ("cert", "chain", "fullchain")]
        uses_nginx = any(word.endswith("nginx") for word in settings.options)
        words = ["certbot", "certonly", "--non-interactive", f"--csr={path}", *outputs, *settings.options]
        call(words, with_provider() if uses_nginx else None)
        return parse_chain(contents(Path(scratch, "fullchain.pem")))


def run_hook(kind: str, command: str, **variables: str) -> None:
    """As with certbot, its failure is only a warning. Hooks like `[ "$RENEWED_LINEAGE" = x ] && y` count on that."""
    try:
        if status := run_limited(["/bin/sh", "-c", command], stdout=sys.stderr, env=with_provider() | variables):
            raise Failure(f"it exited with {status}")
    except Failure as error:
        warn(f"warning: the {kind} hook {command!r} failed: {error}")
