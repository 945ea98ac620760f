"""Decides what becomes of each certificate. It changes nothing, and trusts no name that the server gives."""

import hashlib
import itertools
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from hermes_adopt.admin.settings import Settings
from hermes_adopt.protocol import Site, counted

NAME_LIMIT, GENERATION_ROOM, HASH_DIGITS = 63, len("@999"), 8
RSA_BITS = range(2048, 8192 + 1)
PINNED = "Its key was kept, so it may be pinned, and this would change it for good. If nothing pins it, give --unpin."


@dataclass
class Move:
    site: Site
    key: str
    key_type: str
    bits: int
    keeps_key: bool
    refusals: list[str] = field(default_factory=list)

    @property
    def recipe(self) -> str:
        """An interrupted run's key is taken up only if it was made as this one would be."""
        key = f"kept {self.site.fingerprint}" if self.keeps_key else f"new {self.key_type} {self.bits}"
        return " ".join([key, *sorted(self.site.domains)])

    def describe(self) -> str:
        site = self.site
        if self.refusals:
            return "\n    ".join([f"{site.name}: refused", *self.refusals])
        kind = "P-256" if self.key_type == "p256" else f"RSA-{self.bits}"
        key = f"its own {kind} key, split as" if self.keeps_key else f"a new {kind} key,"
        lines = [f"{site.name}: {key} {self.key}; {counted(len(site.domains), 'name')}, proved by {site.challenge}"]
        if site.handshakes:
            lines.append(f"Used by {', '.join(site.servers)}; {counted(site.handshakes, 'handshake')} to check.")
        else:
            named = f"Named by {', '.join(site.servers)}, but no" if site.servers else "No"
            lines.append(f"{named} handshake shows it now, so none can be compared.")
        lines += [f"Its order runs the hook: {hook}" for hook in site.hooks]
        if site.pins_key and self.keeps_key:
            lines.append("The key stays because certbot reuses it, so it may be pinned.")
        return "\n    ".join(lines)


def key_name(certificate: str, client: str, generation: int) -> str:
    """example.org@www, and then example.org@www@2. The two parts hold no @, so no server's names are another's."""
    room = NAME_LIMIT - GENERATION_ROOM - len(f"@{client}")
    plain = re.sub(r"[^A-Za-z0-9._-]", "-", certificate).lstrip("._-")
    if plain != certificate or len(plain) > room:
        digest = hashlib.sha256(certificate.encode(errors="surrogateescape")).hexdigest()[:HASH_DIGITS]
        plain = f"{plain[: room - HASH_DIGITS - 1]}-{digest}".lstrip("-")
    return f"{plain}@{client}" + (f"@{generation}" if generation > 1 else "")


def generation_of(key: str, site: Site, client: str) -> int | None:
    """None unless the name is one of this certificate and this client."""
    found = re.fullmatch(re.escape(key_name(site.name, client, 1)) + r"(?:@([1-9][0-9]{0,2}))?", key)
    return int(found[1] or 1) if found else None


def is_pinned(site: Site, settings: Settings) -> bool:
    return not settings.unpin and (site.pins_key or site.claims.get(site.key or "", "").startswith("kept"))


def find_trouble(site: Site, settings: Settings, key: Any) -> tuple[str, str] | None:
    """Why the nodes would not sign for a moved certificate, and the cure. `key` is its key in the status, or None."""
    client, adopt = settings.client_name(), f"hermes adopt {settings.host}"
    anew = f"'{adopt} NAME... --new-keys{' --unpin' if is_pinned(site, settings) else ''}'"
    if key is None or key["spare"] < 0:
        cause = "the nodes do not have" if key is None else "the nodes that answer hold too few shares of"
        return f"{cause} its key {site.key}", f"Bring back the nodes, or if the key is lost for good, run {anew}."
    if generation_of(key["name"], site, client) is None:
        return None  # it was moved under another --client
    grant = next((grant for grant in key["grants"] if grant["client"] == client), None)
    if grant is None:
        return f"the grant of {client} for its key {site.key} has been revoked", (
            f"If you trust the server again, run {anew}. To keep the keys, run 'hermes grant KEY,... {client} "
            '--out-dir keys\' instead, and install the files as under "A stolen key file" in runbooks.md.'
        )
    if grant["expires"] and datetime.fromisoformat(grant["expires"]) <= datetime.now(UTC):
        cause = f"the grant of {client} for its key {site.key} expired at {grant['expires']}"
        return cause, f"Run 'hermes grant --all {client} --expires WHEN'."
    return None


def plan_move(site: Site, settings: Settings, cluster_keys: dict[str, list[str]]) -> Move:
    """`cluster_keys` has the clients of each key."""
    client = settings.client_name()
    keeps_key = settings.keep_key or (is_pinned(site, settings) and not settings.new_keys)
    key_type = settings.key_type if settings.key_type and not keeps_key else site.key_type
    bits = site.bits if site.key_type == "rsa" and site.bits in RSA_BITS else RSA_BITS.start
    move = Move(site, "", "rsa", bits, keeps_key) if key_type == "rsa" else Move(site, "", "p256", 256, keeps_key)

    # Whoever asks for new keys may suspect a leak, which an unused key of an earlier run would share.
    generations = {key: number for key in site.claims if (number := generation_of(key, site, client))}
    begun = [key for key in generations if site.claims[key] == move.recipe and not settings.new_keys]
    begun = [key for key in begun if client in cluster_keys.get(key, [client])]  # or it may have been revoked
    later = (
        key_name(site.name, client, number) for number in itertools.count(max(generations.values(), default=0) + 1)
    )
    move.key = begun[0] if begun else next(later)

    if not settings.new_keys:
        move.refusals += site.refusals
    elif is_pinned(site, settings):
        move.refusals.append(PINNED)
    if keeps_key and site.domains and (site.key_type, site.bits) != (move.key_type, move.bits):
        move.refusals.append(f"Hermes cannot split its key ({site.key_type}, {site.bits} bits), so it needs a new one.")
    if move.key in cluster_keys and move.key not in site.claims:
        move.refusals.append(
            f"The nodes have a key {move.key}, of which this server has no record. If another server is called "
            f"{client}, or this one was rebuilt, give it a new name with --client."
        )
    return move
