"""Raw ciphertexts pass both ways between the installed library and python-paillier."""

import importlib
import os
import random
import sys
import tempfile
from pathlib import Path

import pytest
from support.installed import build_against
from support.processes import run

PHE_VERSION = "1.5.0"
SIZE = 256


@pytest.fixture(scope="module")
def phe():
    """Debian does not package python-paillier, so it is installed once into the user's cache."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hermes"
    folder = cache / f"phe-{PHE_VERSION}"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            run(sys.executable, "-m", "venv", f"{scratch}/venv")
            run(f"{scratch}/venv/bin/pip", "install", "--target", f"{scratch}/phe", f"phe=={PHE_VERSION}")
            Path(scratch, "phe").rename(folder)
    sys.path.insert(0, str(folder))
    yield importlib.import_module("phe")
    sys.path.remove(str(folder))


@pytest.fixture(scope="module")
def calculator(prefix, tmp_path_factory):
    program = tmp_path_factory.mktemp("calculator") / "calculator"
    return build_against(prefix, "hermes-paillier", Path(__file__).with_name("calculator.c"), program)


def test_raw_ciphertexts_interoperate(phe, calculator, tmp_path):
    public, private = phe.generate_paillier_keypair(n_length=8 * SIZE)
    primes = tmp_path / "primes"
    primes.write_bytes(private.p.to_bytes(SIZE // 2, "big") + private.q.to_bytes(SIZE // 2, "big"))

    def ours(operation, numbers, size_in, size_out):
        data = b"".join(number.to_bytes(size_in, "big") for number in numbers)
        out = run(calculator, operation, primes, input=data, text=False).stdout
        return [int.from_bytes(out[start : start + size_out], "big") for start in range(0, len(out), size_out)]

    generator = random.Random(1)
    plaintexts = [0, 1, public.n - 1, *(generator.randrange(public.n) for _ in range(5))]
    theirs = [public.raw_encrypt(plaintext) for plaintext in plaintexts]
    assert ours("decrypt", theirs, 2 * SIZE, SIZE) == plaintexts
    for operation in ("encrypt", "encrypt-crt"):
        ciphertexts = ours(operation, plaintexts, SIZE, 2 * SIZE)
        assert [private.raw_decrypt(ciphertext) for ciphertext in ciphertexts] == plaintexts

    mixed = phe.EncryptedNumber(public, ciphertexts[1]) * 50 + public.encrypt(-57)
    assert private.decrypt(mixed) == -7
    assert ours("decrypt", [mixed.ciphertext()], 2 * SIZE, SIZE) == [public.n - 7]
