"""peerbench simulate, and with it the reading of spreadsheets."""

import csv
import json
import os
import pty
import subprocess

import pytest
from support.processes import run
from tools.peerbench.association import exact, plain_statistics

VALUES = ["1234.5", "-2.25", "3", "0", "17.75", "3", "-1000", "0.01"]
CLEAN = "company,margin\n" + "".join(f"C{number},{value}\n" for number, value in enumerate(VALUES))
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def simulate(peerbench, tmp_path):
    def simulate(text, *options, **more):
        (tmp_path / "in.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return run(peerbench, "simulate", tmp_path / "in.csv", "--kpi", "margin", *options, **more)

    return simulate


def test_the_installed_sample(peerbench, prefix):
    sample = prefix / "share" / "hermes" / "synthetic-companies.csv"
    expected = plain_statistics(row["margin"] for row in csv.DictReader(sample.read_text().splitlines()))
    result = json.loads(run(peerbench, "simulate", sample, "--kpi", "margin", "--json").stdout)
    assert (result["count"], exact(result)) == (16, expected)
    for name, value in expected.items():
        assert result[name] == pytest.approx(float(value), rel=1e-14)


def test_the_table_and_the_progress_bar(peerbench, tmp_path):
    (tmp_path / "in.csv").write_text(CLEAN)
    screen, terminal = pty.openpty()
    command = [peerbench, "simulate", tmp_path / "in.csv", "--kpi", "margin"]
    table = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, text=True, check=True, timeout=120).stdout
    shown = b""
    while b"41/41" not in shown:
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    expected = "Companies 8 Mean 32.0013 Variance 359447.9622 Maximum 1234.50 Median 0.01 Top quartile 17.75"
    assert " ".join(table.split()) == expected


SAME = {
    "Excel": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons": "sep=;\n" + SEMICOLONS.replace("1234", "1.234").replace("-1000", "\u22121\u00a0000"),
    "quotes": CLEAN.replace("C1,-2.25", '"A, ""B""\nC","(2.25)"').replace("1234.5", '"1,234.50"'),
    "title": 'Margin\n"Survey, 2024",\n,\n' + CLEAN.replace("C3", "\n , \nC3").replace("margin", " MARGIN ") + ",\n",
    "exponents": CLEAN.replace("1234.5", "1.2345E+03").replace("0.01", "1e-2").replace("-2.25", "-225E-02"),
    "tabs": CLEAN.replace(",", " \t ").replace("\n", "\t\r"),
    "a total and a mean": CLEAN + "Total,256.01\nAverage,32.00125\n",
    "percentages": CLEAN.replace("\n", "%\n").replace("margin%", "margin"),
    "one column": "margin\n" + "\n".join(VALUES).replace(".", ","),
}


@pytest.mark.parametrize("name", SAME)
def test_a_saved_file_gives_the_clean_result(simulate, name):
    assert exact(json.loads(simulate(SAME[name], "--json").stdout)) == plain_statistics(VALUES)


AMBIGUOUS = "company;margin\n" + "".join(f"C;{number},250\n" for number in range(1, 9))


@pytest.mark.parametrize("mark, maximum", [("comma", 8.25), ("point", 8250)])
def test_an_option_settles_the_decimal_mark(simulate, mark, maximum):
    assert json.loads(simulate(AMBIGUOUS, "--json", "--decimal-mark", mark).stdout)["maximum"] == maximum


REFUSED = {
    "row 2: the mark in margin could be": AMBIGUOUS,
    "decimal point in row 6 and a decimal comma in row 2": SEMICOLONS.replace("17,75", "17.75"),
    "row 6 has more cells": CLEAN.replace("17.75", "17,75"),
    "row 3 has more cells": "company,margin,note\nA,1,\nB,2,5,\nC,3,\n",
    "row 5: margin is empty": CLEAN.replace("C3,0", "C3,"),
    "row 7: margin has another unit than in row 3": "\r\n" + CLEAN.replace("17.75", "17.75%").replace("\n", "\r\n"),
    "row 4: margin is not a number": CLEAN.replace("C2,3", "C2,1.2E+11"),
    "row 8: margin: out of range": CLEAN.replace("-1000", "9" * 14),
    'row 10: it has the label of a summary. Is "Total"': CLEAN + "Total,250\n",
    "row 10: margin is the sum of the rows above": SEMICOLONS.replace("-1000", "1000") + "Kaikki;2256,01\n",
    "row 4: a quotation mark": CLEAN.replace("C2", '"C2'),
    'two columns are named "margin"': "Margin,margin\n1,2\n",
    'no column "margin"': "company,profit\nA,1\n",
    "CSV UTF-8": CLEAN.encode("utf-16"),
    "the file is empty": "",
    "too few members: 7": CLEAN.replace("C7,0.01\n", ""),
    "too many members: 1025": "margin\n" + "1\n" * 1025,
    "at most 5000 rows": "margin\n" + "1\n" * 500000,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_bad_input_is_refused_with_its_row_and_cause(simulate, cause):
    result = simulate(REFUSED[cause], check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr


def test_options_answer_for_rows_and_the_encoding(simulate):
    text = ("Bericht für 2024\n" + CLEAN.replace("C0", "Total SE") + "Kaikki,256.01\nQuelle: Umfrage\n").encode(
        "utf-16"
    )
    result = simulate(text, "--json", "--encoding", "utf-16", "--keep-row", 3, "--skip-row", "11,12")
    assert exact(json.loads(result.stdout)) == plain_statistics(VALUES)


def test_results_of_formulas_are_rounded_to_what_fits(simulate):
    result = simulate(CLEAN.replace("1234.5", "1234.66666666666667"), "--json")
    assert json.loads(result.stdout)["exact"]["maximum"] == "123466666666667/100000000000"
    assert "rounded to 11 decimals" in result.stderr


def test_wrong_usage_exits_with_2(peerbench):
    result = run(peerbench, "simulate", "in.csv", check=False)
    assert (result.returncode, "--kpi" in result.stderr) == (2, True)
