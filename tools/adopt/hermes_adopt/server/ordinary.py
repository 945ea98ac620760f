"""The ordinary keys: having a usable one to go back to, and destroying those that are left."""

import shutil
import time
from pathlib import Path

from renewal import Failure as NoAnswer
from renewal.files import parse_chain
from renewal.revocation import revocation_of
from renewal.settings import RenewalFile

from hermes_adopt.protocol import Failure
from hermes_adopt.server import certificate, system
from hermes_adopt.server.lineage import ENDINGS, Lineage, certbot_locked
from hermes_adopt.server.system import CERTBOT

# certbot's timer must have a few chances to renew a certificate that it gets back.
MARGIN_SECONDS = 2 * 86400


def has_served_key(lineage: Lineage) -> bool:
    old_key = lineage.archived("privkey", lineage.latest_version())
    return certificate.fingerprint_of_key(old_key) == certificate.describe(lineage.link("cert")).fingerprint


def is_revoked(path: Path) -> bool:
    try:
        return revocation_of(parse_chain(path.read_bytes())) is not None
    except NoAnswer as failure:
        system.note(f"warning: cannot tell whether {path} is revoked: {failure}")
        return False


def whole_version(lineage: Lineage, version: int) -> certificate.Certificate | None:
    """Its certificate, unless a file is gone or spoilt, as when --finish was cut short while it overwrote the key."""
    try:
        old, full = (certificate.describe(lineage.archived(kind, version)) for kind in ("cert", "fullchain"))
    except system.FAILURES:
        return None
    has_key = certificate.fingerprint_of_key(lineage.archived("privkey", version)) == old.fingerprint
    return old if has_key and old == full else None


def ensure_usable(lineage: Lineage) -> None:
    """Afterwards the newest certificate in certbot's archive is valid, has its key, and has the names now served."""
    version, seconds_left, key_is_good = lineage.latest_version(), 0.0, False
    if old := whole_version(lineage, version):
        served = certificate.describe(lineage.link("cert")) if lineage.link("cert").exists() else old
        key_is_good = old.expires < time.time() or not is_revoked(lineage.archived("fullchain", version))
        if key_is_good and set(old.domains) == set(served.domains):
            seconds_left = old.expires - time.time()
    if seconds_left > MARGIN_SECONDS:
        return
    system.note(f"Ordering an ordinary certificate for {lineage.name}, since the old one cannot serve.")
    try:
        order(lineage, version, keeps_key=key_is_good and has_served_key(lineage))
    except Failure:
        if seconds_left <= 0:
            raise


def order(lineage: Lineage, version: int, keeps_key: bool) -> None:
    """certbot renews a stand-in, in a folder of its own, so that the servers' links change only afterwards."""
    folder = lineage.folder / "certbot"
    archive, live = folder / "archive" / lineage.name, folder / "live" / lineage.name
    clear(folder)
    try:
        for part in (archive, live, folder / "renewal", folder / "renewal-hooks"):
            part.mkdir(parents=True)
        for shared in ("accounts", "renewal-hooks/pre", "renewal-hooks/post"):
            if (CERTBOT / shared).exists():
                (folder / shared).symlink_to(CERTBOT / shared)
        for kind in ENDINGS:
            (live / f"{kind}.pem").symlink_to(archive / f"{kind}1.pem")
            if kind != "privkey":
                shutil.copyfile(lineage.link(kind), archive / f"{kind}1.pem")

        old_key, first_key = lineage.archived("privkey", version), archive / "privkey1.pem"
        if keeps_key:
            shutil.copy(old_key, first_key)
        else:
            system.run("openssl", "genpkey", "-algorithm", "EC", "-pkeyopt", "group:P-256", "-out", first_key)
        settings = RenewalFile(lineage.renewal).copy(
            {"archive_dir": archive, **{kind: live / f"{kind}.pem" for kind in ENDINGS}},
            without=["renew_hook", "deploy_hook", "installer", "config_dir", "reuse_key"],
        )
        system.write(folder / "renewal" / f"{lineage.name}.conf", settings, 0o600)

        with certbot_locked():
            renew = ["renew", "--non-interactive", "--force-renewal", "--no-random-sleep-on-renew"]
            system.run("certbot", *renew, "--config-dir", folder, "--reuse-key" if keeps_key else "--no-reuse-key")
            for kind in ENDINGS:  # the last makes the version count
                text = system.read(archive / f"{kind}2.pem")
                system.write(lineage.archived(kind, version + 1), text, 0o600 if kind == "privkey" else 0o644)
    finally:
        clear(folder)


def clear(folder: Path) -> None:
    system.destroy(*folder.glob("archive/*/privkey*.pem"), *folder.glob("keys/*"))
    shutil.rmtree(folder, ignore_errors=True)


def leftovers(lineages: list[Lineage]) -> list[Path]:
    """The files that hold the old keys. Those in keys/ come first, since the archive is what identifies them."""
    archived = [path for lineage in lineages for path in lineage.old_keys()]
    stand_ins = [path for lineage in lineages for path in lineage.folder.glob("certbot/*/**/*key*.pem")]
    contents = {path.read_bytes() for path in archived if path.exists()}
    copies = [path for path in sorted(CERTBOT.glob("keys/*.pem")) if path.read_bytes() in contents]
    return [*copies, *stand_ins, *archived]
