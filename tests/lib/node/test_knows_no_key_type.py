"""The signed objects and the node reach a key only through the functions that every key type has."""

import re
from pathlib import Path

import pytest

LIB = Path(__file__).parents[3] / "lib"
COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
OF_ONE_TYPE = re.compile(
    r"""keytype/(rsa|combine|unpad)\.h | <gmp\.h> | <openssl/
      | \b(KEY_RSA|KEY_P256|P256_\w+|KEY_M(IN|AX)_(BITS|SIZE)|SHARING_ADDITIVE|OPERATION_(TLS_)?(PKCS1|PSS|RAW|ECDSA))\b
      | (\.|->)(modulus|exponent|point)\b | \bparams(\.|->)size\b""",
    re.VERBOSE,
)


def mentions(library):
    return [
        f"{source.relative_to(LIB)}: {match.group()}"
        for source in sorted((LIB / library).rglob("*.[ch]"))
        for match in OF_ONE_TYPE.finditer(COMMENT.sub("", source.read_text()))
    ]


@pytest.mark.parametrize("library", ["cluster", "node"])
def test_it_names_no_header_constant_or_field_of_a_key_type(library):
    assert list((LIB / library).glob("*.c"))
    assert mentions(library) == []


@pytest.mark.parametrize("library", ["keytype/rsa", "keytype/p256"])
def test_the_search_finds_them_in_a_key_type(library):
    assert mentions(library)
