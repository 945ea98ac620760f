"""What the installed headers declare is what the shared libraries export. The first two tests need no build."""

import re

import pytest
from support.paths import SOURCE
from support.processes import run

FOLDERS = {"base": "lib/base", "modexp": "lib/modexp", "graphene": "graphene", "ccbke": "ccbke", "paillier": "paillier"}
INCLUDES = [f"-I{SOURCE / folder / 'include'}" for folder in FOLDERS.values()]
each_library = pytest.mark.parametrize("library", FOLDERS)


def headers(library):
    return sorted((SOURCE / FOLDERS[library] / "include/hermes").glob("*.h"))


def listed(library):
    return (SOURCE / FOLDERS[library] / "exports.txt").read_text().splitlines()


def declared(library, folder):
    """The functions, by the compiler's own list, and the header of each."""
    source = "".join(f"#include <hermes/{header.name}>\n" for header in headers(library))
    run("gcc", "-xc", "-fsyntax-only", "-aux-info", folder / "declared", *INCLUDES, "-", input=source)
    found = re.findall(r"(?m)^/\* (.+):\d+:NC \*/ extern .*?(\w+) \(", (folder / "declared").read_text())
    return {name: header for header, name in found if header in map(str, headers(library))}


@each_library
def test_the_list_of_exports_is_what_the_headers_declare(library, tmp_path):
    names, path = declared(library, tmp_path), f"{FOLDERS[library]}/exports.txt"
    changes = [f"add to {path}: {name}" for name in sorted(names.keys() - set(listed(library)))]
    changes += [f"drop from {path}: {name}" for name in sorted(set(listed(library)) - names.keys())]
    if changes:
        pytest.fail("\n".join(changes), pytrace=False)
    assert listed(library) == sorted(names), f"run LC_ALL=C sort -u -o {path} {path}"


@each_library
def test_every_function_is_declared_between_the_two_marks(library, tmp_path):
    for name, header in declared(library, tmp_path).items():
        with open(header) as file:
            inside = re.search(r"(?ms)^HERMES_BEGIN_API$(.*)^HERMES_END_API$", file.read())
        assert inside and f"{name}(" in inside[1], f"{header}: put {name} between HERMES_BEGIN_API and HERMES_END_API"


@each_library
def test_the_shared_library_exports_its_list_under_a_soname(library, prefix):
    path = next(prefix.rglob(f"libhermes-{library}.so"))
    series = re.search(r"\d+\.\d+", run(prefix / "bin/graphene", "--version").stdout)[0]
    symbols = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", path).stdout.split()
    assert set(symbols) - {f"HERMES_{series}"} == {f"{name}@@HERMES_{series}" for name in listed(library)}

    dynamic = run("readelf", "--dynamic", path).stdout
    assert f"soname: [libhermes-{library}.so.{series}]" in dynamic
    assert "BIND_NOW" in dynamic and "TEXTREL" not in dynamic
    assert (f"[libhermes-base.so.{series}]" in dynamic) and (path.parent / f"{path.name}.{series}").exists()


def test_programs_and_modules_neither_need_nor_export_the_libraries(prefix):
    modules = [path for path in prefix.rglob("*.so") if not path.name.startswith("libhermes-")]
    public = {name for library in FOLDERS for name in listed(library)}
    assert {"hermes.so", "hermes-apache.so"} <= {path.name for path in modules}
    for path in [*modules, *(prefix / "bin").iterdir()]:
        assert "libhermes-" not in run("readelf", "--dynamic", path).stdout, path
        assert not public & set(run("nm", "--dynamic", "--format=just-symbols", path).stdout.split()), path


@pytest.mark.parametrize("language, standard", [("c", "c11"), ("c++", "c++11"), ("c++", "c++20")])
def test_the_installed_headers_compile_strictly(language, standard, prefix):
    """As C each stands alone. As C++ they come together, since the compiler is slow to start."""
    lines = [f"#include <hermes/{header.name}>\n" for header in sorted((prefix / "include/hermes").iterdir())]
    assert len(lines) == sum(len(headers(library)) for library in FOLDERS)
    strict = [f"-std={standard}", "-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{prefix / 'include'}"]
    for source in lines if language == "c" else ["".join(lines)]:
        run("gcc", "-x", language, "-fsyntax-only", *strict, "-", input=source)
