"""The installed libraries, from other projects and other languages."""

import hashlib
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from support.installed import build_against
from support.processes import run

HERE = Path(__file__).parent
EXAMPLES = "share/doc/hermes/examples"


def needs_shared_library(program):
    return "libhermes-" in run("readelf", "--dynamic", program).stdout


def loader_path(prefix):
    return {**os.environ, "LD_LIBRARY_PATH": str(next(prefix.rglob("libhermes-base.so")).parent)}


def test_a_cpp_project_finds_a_moved_installation_and_uses_all_three_libraries(prefix, tmp_path):
    moved = shutil.copytree(prefix, tmp_path / "moved", symlinks=True, ignore=shutil.ignore_patterns("bin", "ossl-*"))
    source, build = shutil.copytree(HERE / "application", tmp_path / "source"), tmp_path / "build"
    configure = ["cmake", "-S", source, "-B", build, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={moved}"]
    assert "not accepted" in run(*configure, "-DWANTED=0.1", check=False).stderr
    series = re.search(r"\d+\.\d+", run(prefix / "bin/graphene", "--version").stdout)[0]
    run(*configure, f"-DWANTED={series}")
    run("cmake", "--build", build)

    for kind in ("shared", "static"):
        assert needs_shared_library(build / kind) == (kind == "shared")
        doubled, digest, *failures = run(build / kind).stdout.splitlines()
        assert (doubled, digest) == ("-42", hashlib.blake2b(b"abc", digest_size=32).hexdigest())
        for failure, cause in zip(failures, ("rot13", "the roster is empty", "number"), strict=True):
            assert cause in failure


@pytest.mark.parametrize("module", ["hermes-graphene", "hermes-graphene-shared"])
def test_pkg_config_links_the_kind_that_is_named(module, prefix, tmp_path):
    program = build_against(prefix, module, prefix / EXAMPLES / "graphene/hello.c", tmp_path / "hello")
    shared = module.endswith("-shared")
    assert needs_shared_library(program) == shared
    assert "the server says: welcome" in run(program, env=loader_path(prefix) if shared else None).stdout


@pytest.fixture
def python(prefix, tmp_path):
    shutil.copy(prefix / EXAMPLES / "graphene/call.py", tmp_path)
    shutil.copy(HERE / "from_python.py", tmp_path)
    return lambda *words, **options: run(sys.executable, *words, cwd=tmp_path, env=loader_path(prefix), **options)


def test_the_python_structures_are_those_of_the_headers(python, prefix):
    assertions = python("from_python.py", "layouts").stdout
    assert "struct graphene_client_options" in assertions
    run("gcc", "-xc", "-fsyntax-only", f"-I{prefix / 'include'}", "-", input=assertions)


def test_the_python_example_calls_a_server(python, fleet):
    (fleet.folder / "shop.rec").write_text(fleet.identity("shop"))
    shop = fleet.serve("shop", fleet.graphene, "serve", "--identity", "shop.id", "--trust", "boss.plain", "--echo")
    call = ["call.py", f"127.0.0.1:{shop.port}"]
    for payload in ("a\0b\n", ""):
        assert python(*call, "boss.id", "shop.rec", input=payload).stdout == payload
    fleet.identity("stranger")
    assert "does not admit" in python(*call, "stranger.id", "shop.rec", input="", check=False).stderr


def test_python_uses_all_three_libraries_with_one_error_message(python, fleet):
    fleet.node("ash", "--export", "tls=ash.psk")
    (fleet.folder / "roster").write_text(fleet.lines[0])
    result = python("from_python.py", check=False)
    assert result.stdout.split() == [(fleet.folder / "ash.psk").read_text().strip(), str(10**30 + 12)], result.stderr
    assert result.returncode == 1 and "number" in result.stderr and "Traceback" not in result.stderr
