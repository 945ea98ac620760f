"""`hermes probe`, and the files that it finds beside a key file."""

import datetime
import re
import shutil

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization


def series_of(text) -> dict:
    return {series: int(value) for series, value in re.findall(r"(?m)^(hermes_.*) (\d+)$", text)}


def server_files(site, folder, name, days_left=None, lifetime=90, marks=None):
    """Returns NAME.key. `marks` are those of the renewal, whose state folder is `folder` too."""
    key = shutil.copy(site.key, folder / f"{name}.key")
    if days_left is not None:
        private = serialization.load_pem_private_key(site.original.read_bytes(), None)
        end, nobody = datetime.datetime.now(datetime.UTC) + datetime.timedelta(days_left), x509.Name([])
        builder = x509.CertificateBuilder(
            nobody, nobody, private.public_key(), 1, end - datetime.timedelta(lifetime), end
        )
        key.with_suffix(".crt").write_bytes(
            builder.sign(private, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
        )
    if marks is not None:
        key.with_suffix(".csr").touch()
        (state := folder / "renewal" / name).mkdir(parents=True)
        for mark in marks:
            (state / mark).touch()
    return key
