"""Too many keys, nodes, contributors and rows."""

import pytest
from support.paths import BUILD
from support.processes import run

SIMULATE = ["peerbench", "simulate", "in.csv", "--kpi", "margin"]


def test_nodes_of_a_batch(refused, identities, tmp_path):
    (tmp_path / "roster").write_text("".join(f"n{number} 127.0.0.1:1\n" for number in range(65537)))
    complaint = refused("ccbke", "key", "roster", "--identity", "me.id", "--trust", "me.record")
    assert "line 65537: a roster lists at most 65536 nodes" in complaint


def test_contributors_of_a_group(refused, tmp_path):
    (tmp_path / "in.csv").write_text("margin\n" + "1\n" * 1025)
    assert "1024" in refused(*SIMULATE)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("filling", "cause"),
    [("1\n", "at most 5000 rows"), ("1", "row 2"), ("1," * 16000 + "\n", "too many members")],
    ids=["rows", "one cell", "wide rows"],
)
def test_the_worst_shapes_of_the_largest_sheet(refused, tmp_path, filling, cause):
    (tmp_path / "in.csv").write_text("margin\n" + filling * (99_999_000 // len(filling)))
    try:
        assert cause in refused(*SIMULATE, mebibytes=1024, seconds=30)
    finally:
        (tmp_path / "in.csv").unlink()


@pytest.mark.slow
def test_keys_of_a_node():
    """The unit test fills a node and is refused one more key. It cannot cap itself, since it also runs under ASan."""
    run("prlimit", f"--as={128 << 20}", "--cpu=60", BUILD / "bin/test_sharesd_capacity")
