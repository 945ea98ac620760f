"""Questions to a CA. No answer is needed for a renewal, so none may hold one up for long."""

import http.client
import signal
import urllib.error
import urllib.parse
import urllib.request

from renewal import Failure

PATIENCE_SECONDS = 15
SIZE_LIMIT = 64 << 20  # some CAs have CRLs of tens of megabytes

_silent_hosts: set[str] = set()


def _give_up(*_: object) -> None:
    raise TimeoutError(f"no answer in {PATIENCE_SECONDS} s")


def fetch(url: str, ocsp_request: bytes | None = None) -> bytes:
    """A run waits only once for a host that is silent. The alarm also ends an answer that comes drop by drop."""
    scheme, host, *_ = urllib.parse.urlsplit(url)
    if scheme not in ("http", "https"):
        raise Failure(f"{url} is no web address")
    if host in _silent_hosts:
        raise Failure(f"{url}: the host has been silent")
    headers = {"User-Agent": "hermes-renew"} | ({"Content-Type": "application/ocsp-request"} if ocsp_request else {})
    signal.signal(signal.SIGALRM, _give_up)
    signal.alarm(PATIENCE_SECONDS)
    try:
        with urllib.request.urlopen(urllib.request.Request(url, ocsp_request, headers)) as response:
            body = bytes(response.read(SIZE_LIMIT + 1))
    except (OSError, http.client.HTTPException) as error:
        cause = error.reason if type(error) is urllib.error.URLError else error
        if isinstance(cause, TimeoutError):
            _silent_hosts.add(host)
        raise Failure(f"{url}: {cause}") from None
    finally:
        signal.alarm(0)
    if len(body) > SIZE_LIMIT:
        raise Failure(f"{url}: the answer is longer than {SIZE_LIMIT >> 20} MiB")
    return body
