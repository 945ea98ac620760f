"""The installed library, as an application would use it."""

from support.installed import build_against
from support.processes import run


def test_the_example_builds_with_pkg_config_and_runs(prefix, tmp_path):
    source = next(prefix.rglob("examples/ccbke/greet.c"))
    build_against(prefix, "hermes-ccbke", source, tmp_path / "greet", "-std=c11", "-Wall", "-Werror")

    lines = run(tmp_path / "greet").stdout.splitlines()
    names = ["ash", "birch", "cedar"]
    assert sorted(lines) == [f"{name} {words}" for name in names for words in ("has the same key", "says hello")]
