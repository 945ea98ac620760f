"""Sheets that hold more than one plain table, and sheets in a legacy encoding."""

import json

import pytest
from support.processes import run
from tools.peerbench.association import exact, plain_statistics

VALUES = ["12.5", "-30.25", "3", "0", "17.75", "3", "-1", "0.01"]
SPACED = [f"{number}\u00a0000,50" for number in range(1, 9)]


def table(values, indent="", column="margin"):
    return f"{indent}company;{column}\n" + "".join(f"{indent}C;{value}\n" for value in values)


@pytest.fixture
def simulate(peerbench, tmp_path):
    def simulate(text, encoding="utf-8", column="margin", options=()):
        (tmp_path / "in.csv").write_text(text, encoding)
        return run(peerbench, "simulate", tmp_path / "in.csv", "--kpi", column, "--json", *options, check=False)

    return simulate


@pytest.mark.parametrize(
    "text, cause",
    [
        (table(VALUES) + "Kaikki;5.01\n", "row 10: margin is the sum of the rows above"),
        (table(VALUES) + "Kaikki;5.01\nKeskiarvo;0.63\n", "row 10: margin is the sum of the rows above"),
        (table(["0.63", "5.01", *VALUES]), "row 2: margin is the mean of the rows below"),
        (table(["5.01", *VALUES]), "row 2: margin is the sum of the rows below"),
        (table(VALUES, indent=";") + ";Average;0.9\n", 'row 10: it has the label of a summary. Is "Average"'),
        (table(SPACED) * 2, "row 10: margin is not a number"),
        (table(f"{number}.5%" for number in range(8)) + table(VALUES), "row 10: margin is not a number"),
    ],
    ids=["total", "total and mean", "mean and total on top", "total on top", "column B", "header again", "two tables"],
)
def test_no_row_is_silently_added_or_left_out(simulate, text, cause):
    result = simulate(text)
    assert (result.returncode, cause in result.stderr) == (1, True), result


@pytest.mark.parametrize("last", [0, 5])
def test_a_last_row_that_is_the_sum_by_chance_is_a_company_if_the_user_says_so(simulate, last):
    values = [5, -5, 3, -3, 2, -2, 1, last - 1, last]
    assert "--keep-row" in simulate(table(values)).stderr
    assert exact(json.loads(simulate(table(values), options=["--keep-row", "2,10"]).stdout)) == plain_statistics(values)


def test_a_title_may_be_the_name_of_the_column_with_a_date_below(simulate):
    result = simulate("Margin;\n31.12.2025;\n\n" + table(VALUES))
    assert result.returncode == 0, result.stderr
    assert exact(json.loads(result.stdout)) == plain_statistics(VALUES)


@pytest.mark.parametrize("column, values", [("Erlöse", VALUES), ("margin", SPACED)])
def test_a_legacy_encoding_is_asked_for(simulate, column, values):
    text = table(values, column=column)
    assert "--encoding windows-1252" in simulate(text, "cp1252", column).stderr
    result = simulate(text, "cp1252", column, ["--encoding", "windows-1252"])
    assert (result.returncode, result.stdout) == (0, simulate(text, column=column).stdout)
