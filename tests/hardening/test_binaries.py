"""The installed programs and the modules carry the hardening that cmake/Flags.cmake asks for."""

import platform
import re

import pytest
from support.processes import run

PROGRAMS = [*(f"bin/{name}" for name in ["hermes", "sharesd", "graphene", "ccbke", "peerbench"]), "**/postfix-guard"]
MODULE_ENTRIES = {
    "hermes.so": "OSSL_provider_init",
    "hermes-pkcs11.so": "C_GetFunctionList",
    "ngx_hermes_module.so": "on_load",
}
BINARIES = [*PROGRAMS, *(f"**/{name}" for name in MODULE_ENTRIES)]
LANDING_PAD = {"x86_64": "endbr64", "aarch64": "bti|paciasp"}[platform.machine()]

IN_HEADERS = {
    "position independence": r"Type:\s+DYN",
    "read-only relocations": r"GNU_RELRO",
    "immediate binding": r"BIND_NOW",
    "a stack that cannot be executed": r"GNU_STACK.* RW ",
    "stack protector": r"__stack_chk_fail",
    "fortified calls": r"__\w+_chk\b",
}

CONTROL = """#include <stdio.h>
int main(int argc, char **argv) { char text[9]; sprintf(text, "%d", argc); return puts(text); }"""
WEAK_FLAGS = "-O2 -no-pie -fno-pie -fno-stack-protector -U_FORTIFY_SOURCE -Wl,-z,norelro,-z,lazy,-z,execstack"
WEAK_BRANCHES = {"x86_64": "-fcf-protection=none", "aarch64": "-mbranch-protection=none"}[platform.machine()]


def protections(binary):
    headers = run("readelf", "--wide", "--file-header", "--segments", "--dynamic", "--dyn-syms", binary).stdout
    assert not re.search(r"TEXTREL|RPATH|RUNPATH|LOAD.* RWE ", headers)
    found = {name for name, pattern in IN_HEADERS.items() if re.search(pattern, headers)}

    entry = MODULE_ENTRIES.get(binary.name, "main")
    if re.search(rf"<{entry}>:\n.*\t({LANDING_PAD})", run("objdump", f"--disassemble={entry}", binary).stdout):
        found.add("landing pads")
    return found


@pytest.mark.parametrize("pattern", BINARIES)
def test_each_binary_has_every_protection(prefix, pattern):
    (binary,) = prefix.glob(pattern)
    assert protections(binary) == {*IN_HEADERS, "landing pads"}


def test_a_program_built_without_them_has_none(tmp_path):
    run("cc", *WEAK_FLAGS.split(), WEAK_BRANCHES, "-x", "c", "-", "-o", tmp_path / "control", input=CONTROL)
    assert protections(tmp_path / "control") == set()
