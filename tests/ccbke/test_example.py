"""The installed library, as an application would use it."""

import os

from support.paths import BUILD
from support.processes import run


def test_the_example_builds_with_pkg_config_and_runs(prefix, tmp_path):
    folder = next(prefix.rglob("hermes-ccbke.pc")).parent
    flags = run("pkg-config", "--cflags", "--libs", "hermes-ccbke", env={**os.environ, "PKG_CONFIG_PATH": str(folder)})
    settings = dict(line.split("=", 1) for line in (BUILD / "CMakeCache.txt").read_text().splitlines() if "=" in line)
    sanitizers = [f"-fsanitize={names}" for names in [settings["HERMES_SANITIZE:STRING"]] if names]
    source = next(prefix.rglob("examples/ccbke/greet.c"))
    run("cc", "-std=c11", "-Wall", "-Werror", *sanitizers, source, "-o", tmp_path / "greet", *flags.stdout.split())

    lines = run(tmp_path / "greet").stdout.splitlines()
    names = ["ash", "birch", "cedar"]
    assert sorted(lines) == [f"{name} {words}" for name in names for words in ("has the same key", "says hello")]
