"""When a certificate is due: in the window that its CA suggests (ARI, RFC 9773), or else by its lifetime."""

import base64
import functools
import hashlib
import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import parsedatetime
from cryptography import x509

from renewal import Failure, warn, web
from renewal.clients import server_of
from renewal.files import Files, contents, replace, validity
from renewal.settings import Settings

TIMER_PERIOD = timedelta(hours=6)
SHORT_LIFETIME = timedelta(days=10)


@dataclass(order=True)
class Due:
    time: datetime
    reason: str


def certificate_id(certificate: x509.Certificate) -> str | None:
    """Section 4.1. The serial number is in DER, which has a zero byte before a high bit."""
    serial = certificate.serial_number.to_bytes(certificate.serial_number.bit_length() // 8 + 1, signed=True)
    for extension in certificate.extensions:
        if isinstance(extension.value, x509.AuthorityKeyIdentifier) and extension.value.key_identifier:
            parts = (extension.value.key_identifier, serial)
            return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
    return None


@functools.cache
def information_url(server: str) -> str | None:
    match json.loads(web.fetch(server)):
        case {"renewalInfo": str(url)}:
            return url.rstrip("/")
    return None


def time_in_window(answer: bytes, identifier: str) -> Due:
    """Section 4.2. The draw is a hash, because a new one on each run would favour the start of the window."""
    match json.loads(answer):
        case {"suggestedWindow": {"start": str(first), "end": str(last)}} as information:
            start, end = datetime.fromisoformat(first.upper()), datetime.fromisoformat(last.upper())
        case _:
            raise ValueError("the answer has no window")
    if not (start.tzinfo and end.tzinfo and start < end):
        raise ValueError(f"{first} to {last} is no window")
    draw = int.from_bytes(hashlib.sha256(identifier.encode()).digest()[:4]) / 2**32
    explanation = f" (see {information['explanationURL']!a})" if "explanationURL" in information else ""
    return Due(start + (end - start) * draw - TIMER_PERIOD, f"the CA asks for it{explanation}")


def window_path(files: Files, certificate: x509.Certificate) -> Path:
    return files.state / f"window-{certificate.serial_number:x}.json"


def suggested_by_ca(files: Files, settings: Settings, certificate: x509.Certificate) -> Due | None:
    """The CA's last good answer is kept as it came, and stands while there is no other."""
    identifier, kept = certificate_id(certificate), window_path(files, certificate)
    if not identifier:
        return None
    for outdated in set(files.state.glob("window-*")) - {kept}:
        outdated.unlink()
    try:
        if not (url := information_url(server_of(settings))):
            return None
        answer = web.fetch(f"{url}/{identifier}")
        due = time_in_window(answer, identifier)
        replace(kept, answer)
        return due
    except (Failure, ValueError, OverflowError, RecursionError) as error:
        warn(f"{files.certificate}: warning: the CA has not said when to renew: {error}")
    try:
        return time_in_window(contents(kept), identifier)
    except ValueError:
        return None


def span_of(words: str) -> timedelta | None:
    """Such as "30 days", read as certbot reads it."""
    now = datetime.now(UTC).replace(microsecond=0)
    calendar = parsedatetime.Calendar(version=parsedatetime.VERSION_CONTEXT_STYLE)
    later, _ = calendar.parseDT(f"{words} days" if words.isdigit() else words, now, tzinfo=UTC)
    return later - now if later > now else None


def when_due(files: Files, settings: Settings, certificate: x509.Certificate) -> Due:
    start, end = validity(certificate)
    lifetime = end - start
    if suggested := suggested_by_ca(files, settings, certificate):
        times = [suggested, Due(end - lifetime / 6, "a sixth of its lifetime is left")]
    elif lifetime < SHORT_LIFETIME:
        times = [Due(end - lifetime / 2, "half of its lifetime is left")]
    else:
        times = [Due(end - lifetime / 3, "a third of its lifetime is left")]

    if words := settings.renew_before_expiry:
        span = span_of(words)
        if span and span < lifetime:
            times.append(Due(end - span, f"renew_before_expiry is {words}"))
        else:
            warn(f"{files.settings}: warning: renew_before_expiry is ignored: {words!r} is no part of the lifetime")
    return min(times)
