"""hermes plan, against Tables 5 and 6 of the HERMES paper and against an exact computation."""

import json
import random
from decimal import Decimal, localcontext
from fractions import Fraction
from math import comb

import pytest
from support.processes import run

PAPER = ("--refresh", "5s", "--vm-price", 910)
SEARCH = ("--attack-time", "1h", "--vm-price", 910, "--budget", 7280)


@pytest.fixture
def plan(prefix):
    return lambda *words, **options: run(prefix / "bin" / "hermes", "plan", *words, **options)


@pytest.fixture
def plan_json(plan):
    return lambda *words: json.loads(plan(*words, "--json").stdout)


def close_to(value, tolerance=5e-4):
    return pytest.approx(float(value), rel=tolerance, abs=0)


@pytest.mark.parametrize(
    ("budget", "latency", "attack", "nodes", "threshold", "risk"),
    [
        (3640, 150, 600, 4, 3, 2.272e-6),
        (3640, 150, 3600, 4, 3, 1.068e-8),
        (7280, 150, 600, 8, 5, 2.159e-9),
        (7280, 150, 3600, 8, 5, 2.874e-13),
        (14560, 150, 600, 15, 9, 8.932e-16),
        (14560, 150, 3600, 15, 9, 9.494e-23),
        (14560, 50, 600, 16, 6, 2.436e-9),
        (14560, 50, 3600, 16, 6, 5.657e-14),
        (14560, 100, 600, 16, 8, 2.729e-13),
        (14560, 100, 3600, 16, 8, 1.755e-19),
        (14560, 200, 600, 15, 11, 1.702e-20),
        (14560, 200, 3600, 15, 11, 4.9997e-29),
    ],
)
def test_finds_the_optima_of_the_papers_tables(plan_json, budget, latency, attack, nodes, threshold, risk):
    found = plan_json(*PAPER, "--attack-time", attack, "--budget", budget, "--latency-ms", latency)
    assert (found["nodes"], found["threshold"], found["cost"]) == (nodes, threshold, 910 * nodes)
    assert found["risk_per_epoch"] == close_to(risk)


@pytest.mark.parametrize(
    ("attack", "nodes", "threshold", "latency", "risk"),
    [
        (600, 2, 2, 151, 6.887e-5),
        (3600, 2, 2, 151, 1.926e-6),
        (600, 16, 10, 151.2, 1.185e-17),
        (3600, 16, 10, 151.2, 2.108e-25),
        (600, 16, 11, 181.2, 5.405e-20),
    ],
)
def test_rates_the_papers_choices_that_are_not_optima(plan_json, attack, nodes, threshold, latency, risk):
    cluster = ("--nodes", nodes, "--threshold", threshold)
    rated = plan_json(*PAPER, "--attack-time", attack, *cluster, "--latency-model", "118,-18,31,7")
    assert rated["risk_per_epoch"] == close_to(risk)
    assert rated["latency_ms"] == close_to(latency)


@pytest.mark.parametrize(
    ("attack", "nodes", "threshold", "risk"),
    [(3600, 8, 5, 1.813e-6), (600, 8, 5, 1.35e-2), (3600, 5, 3, 0.155), (3600, 3, 2, 1), (3600, 10, 2, 1)],
)
def test_risk_per_year(plan_json, attack, nodes, threshold, risk):
    rated = plan_json("--refresh", "5s", "--attack-time", attack, "--nodes", nodes, "--threshold", threshold)
    assert rated["risk_per_year"] == close_to(risk, 4e-3)
    assert rated["cost"] is None and rated["latency_ms"] is None


def exact_risk(attack, refresh, nodes, threshold):
    with localcontext() as context:
        context.prec = 50
        holds = (Decimal(-refresh) / attack).exp()
        return sum(comb(nodes, i) * (1 - holds) ** i * holds ** (nodes - i) for i in range(threshold, nodes + 1))


@pytest.mark.parametrize("seed", range(20))
def test_agrees_with_an_exact_search(plan_json, seed):
    draw = random.Random(seed)
    attack, refresh = draw.randrange(600, 10**7), draw.randrange(1, 120)
    spare, affordable, most = draw.randrange(3), draw.randrange(4, 40), draw.randrange(4, 33)
    c = [draw.randrange(10) for _ in range(4)]

    def latency(nodes, threshold):
        return c[0] + c[1] * nodes + c[2] * threshold + Fraction(c[3] * nodes, threshold)

    limit = int(latency(2 + spare, 2)) + draw.randrange(1, 200)
    clusters = [(n, k) for n in range(2, min(affordable, most) + 1) for k in range(2, n - spare + 1)]
    risk, nodes, threshold = min(
        (exact_risk(attack, refresh, n, k), n, k) for n, k in clusters if latency(n, k) <= limit
    )

    found = plan_json(
        *("--attack-time", attack, "--refresh", refresh, "--latency-model", ",".join(map(str, c))),
        *("--vm-price", 0.1, "--budget", affordable / 10, "--latency-ms", limit, "--spare", spare, "--max-nodes", most),
    )
    assert (found["nodes"], found["threshold"]) == (nodes, threshold)
    assert found["risk_per_epoch"] == close_to(risk, 1e-12)


def test_text_goes_to_stdout_and_caveats_to_stderr(plan):
    result = plan(*SEARCH, "--refresh", "5s", "--latency-ms", 150)
    assert result.stdout.splitlines() == [
        "Nodes:      8",
        "Threshold:  5",
        "Cost:       7280",
        "Latency:    140.2 ms",
        "Chance that the key is stolen",
        "  per epoch of 5 s: 2.874e-13",
        "  per year: 1.813e-06",
    ]
    assert "--latency-model" in result.stderr


def test_warns_of_what_the_model_leaves_out(plan):
    assert "lost disk" in plan(*SEARCH).stderr
    assert plan(*SEARCH, "--spare", 2).stderr == ""
    assert "old shares" in plan(*SEARCH, "--spare", 4).stderr


def test_extreme_attack_times_stay_probabilities(plan_json):
    hopeless = plan_json("--attack-time", "1ms", "--refresh", "1h", "--vm-price", 1, "--budget", 100)
    assert (hopeless["nodes"], hopeless["risk_per_epoch"], hopeless["risk_per_year"]) == (2, 1, 1)
    safe = plan_json("--attack-time", "3650days", "--refresh", 1, "--vm-price", 1, "--budget", 100, "--max-nodes", 32)
    assert (safe["nodes"], safe["threshold"]) == (32, 32)
    assert safe["risk_per_year"] == close_to(exact_risk(3650 * 86400, 1, 32, 32) * 365 * 86400)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ((*SEARCH, "--budget", 1820, "--latency-ms", 150), 1, "the fastest, 2 of 2, takes 151 ms"),
        ((*SEARCH, "--budget", 1819), 1, "costs 1820; raise --budget"),
        ((*SEARCH, "--spare", 15), 1, "raise --max-nodes"),
        ((*SEARCH, "--latency-ms", 9, "--latency-model=-1,0,0,0"), 1, "below zero"),
        ((), 2, "--attack-time is needed"),
        (("--attack-time", "1h", "--budget", 5), 2, "--vm-price"),
        ((*SEARCH, "--attack-time", 0), 2, "--attack-time"),
        ((*SEARCH, "--refresh", "999ms"), 2, "at least 1s"),
        *(((*SEARCH, "--budget", bad), 2, "plain number") for bad in ("7,280", "$5", "-1", "nan", "inf", "")),
        *(((*SEARCH, "--latency-model", bad), 2, "four numbers") for bad in ("1,2,3", "1,2,3,4,5", "1,,3,4")),
        ((*SEARCH, "--max-nodes", 33), 2, "--max-nodes"),
        ((*SEARCH, "--nodes", 5, "--threshold", 3), 2, "do not go with --nodes"),
        (("--attack-time", "1h", "--nodes", 5), 2, "go together"),
        (("--attack-time", "1h", "--nodes", 3, "--threshold", 4), 2, "more nodes than 3"),
    ],
)
def test_refusals_name_the_cause(plan, words, status, message):
    result = plan(*words, check=False)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr
