"""bench/run, with a suite whose figures are known."""

import json
import shutil

import pytest
from support.paths import SOURCE
from support.processes import run

SUITE = """
from harness import Figure

def measure(bench):
    bench.progress("working")
    yield Figure("fast", 4.0, at_least=4)
    yield Figure("slow", 3.9, at_least=4)
    yield Figure("cheap", 0.9, at_most=0.9)
    yield Figure("dear", 1.0, at_most=0.9)
    yield Figure("plain", 7)
    if bench.quick:
        bench.run("false")
"""


@pytest.fixture
def runner(tmp_path):
    shutil.copytree(SOURCE / "bench", tmp_path / "bench")
    (tmp_path / "bench" / "suites" / "known.py").write_text(SUITE)
    return tmp_path / "bench" / "run"


def test_json_holds_the_figures_and_their_verdicts(runner):
    result = run(runner, "known", "--json")
    report = json.loads(result.stdout)
    assert report["figures"] == {"fast": 4.0, "slow": 3.9, "cheap": 0.9, "dear": 1.0, "plain": 7}
    verdicts = {name: target["met"] for name, target in report["targets"].items()}
    assert verdicts == {"fast": True, "slow": False, "cheap": True, "dear": False}
    assert "working" in result.stderr


def test_the_table_marks_each_miss(runner):
    lines = run(runner, "known").stdout.splitlines()
    assert [line.split()[0] for line in lines if "MISSED" in line] == ["slow", "dear"]


def test_a_failed_program_gives_no_figures(runner):
    result = run(runner, "known", "--quick", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "false exited with 1" in result.stderr


def test_an_unknown_suite_is_wrong_usage(runner):
    result = run(runner, "nothing", check=False)
    assert result.returncode == 2
    assert "modexp" in result.stderr
