"""The alert rules as shipped, in promtool. test_manual.py runs them on a real cluster's metrics."""

import json
import os
import re

import pytest
from support import debs
from support.paths import SOURCE
from support.processes import run

RULES = SOURCE / "deploy/prometheus/alerts.yml"
ALERTS = re.findall(r"alert: Hermes(\w+)", RULES.read_text())
DAY = 86400
DOWN, RISING, ABSENT = "down", "rising", "absent"

# Each scenario has a sample a minute: these for 10 minutes, a fault for 30, and these again.
WELL = {
    "up": 1,
    "sharesd_healthy": 1,
    "sharesd_memory_locked": 1,
    'sharesd_key_share_held{key="web"}': 1,
    'sharesd_key_threshold{key="web"}': 2,
    'sharesd_key_members{key="web"}': 3,
    'sharesd_key_epoch_age_seconds{key="web"}': 70,
    'sharesd_key_refresh_period_seconds{key="web"}': 60,
    'sharesd_key_unerased_members{key="web"}': 1,
    'sharesd_key_storage_failing{key="web"}': 0,
    'sharesd_key_seat_lost{key="web",node="own"}': 0,
    'sharesd_key_member_faulty{key="web",node="other"}': ABSENT,
    'sharesd_key_member_suspected{key="web",node="other"}': ABSENT,
    "sharesd_storage_slow": 0,
    'sharesd_grant_expiry_timestamp_seconds{key="web",client="www"}': 15 * DAY,
    'sharesd_denials_total{reason="rate"}': 0,
    'sharesd_shed_total{reason="overload"}': 0,
    "sharesd_failed_writes_total": 0,
    "sharesd_alarms_total": 0,
    "sharesd_audit_dropped_lines_total": 0,
    'sharesd_operation_duration_seconds_bucket{le="0.25"}': 0,
    'sharesd_operation_duration_seconds_bucket{le="1"}': 0,
    'sharesd_operation_duration_seconds_bucket{le="+Inf"}': 0,
}

# What changes, on how many of the three nodes, and the alerts that must then fire. No other may.
FAULTS = [
    ({"up": DOWN}, 1, {"NodeDown": 1, "NoSpareNode": 1}),
    ({"up": DOWN}, 2, {"NodeDown": 2, "KeyCannotSign": 1}),
    ({"up": DOWN}, 3, {"NodeDown": 3, "NoNodeAnswers": 1}),
    ({"share_held": 0}, 1, {"ShareMissing": 1, "NoSpareNode": 1}),
    ({"key_threshold": 3}, 3, {}),
    ({"epoch_age": 200}, 1, {"RefreshStalled": 1}),
    ({"unerased": 2}, 1, {"OldSharesAtLarge": 1}),
    ({"grant_expiry": 13 * DAY}, 3, {"GrantExpiring": 1}),
    ({"grant_expiry": 60}, 3, {"GrantExpired": 1}),
    ({"denials": RISING}, 2, {"Denials": 1}),
    ({"failed_writes": RISING}, 1, {"StorageFailing": 1}),
    ({"storage_failing": 1, "healthy": 0}, 1, {"StorageFailing": 1, "NodeUnhealthy": 1}),
    ({"alarms": RISING}, 1, {"FaultyPeer": 1}),
    ({"seat_lost": 1}, 1, {"SeatLost": 1}),
    ({"member_faulty": 1}, 2, {"WrongDealer": 2}),
    ({"member_suspected": 1}, 1, {"SuspectedNode": 1}),
    ({"storage_slow": 1}, 1, {"StorageSlow": 1}),
    ({"shed": RISING}, 1, {"Overloaded": 1}),
    ({'le="1"': RISING, "Inf": RISING}, 1, {"SlowOperations": 1}),
    ({"bucket": RISING}, 1, {}),
    ({"audit_dropped": RISING}, 1, {"AuditLinesLost": 1}),
    ({"memory_locked": 0}, 1, {"MemoryNotLocked": 1}),
]


@pytest.fixture(scope="module")
def promtool():
    tree = debs.unpacked("prometheus")
    environment = {**os.environ, "LD_LIBRARY_PATH": debs.library_path(tree)}

    def check(*words):
        result = run(tree / "usr/bin/promtool", *words, env=environment, check=False)
        assert result.returncode == 0, result.stdout + result.stderr

    return check


def samples(series, well, changes):
    change = next((value for part, value in changes.items() if part in series), well)
    if well == ABSENT:
        return "_x69" if change == ABSENT else f"_x10 {change}x29 stale"
    if changes.get("up") == DOWN:
        return f"{well}x9 {'0x29' if series == 'up' else 'stale _x29'} {well}x29"
    return "0x9 1+1x29 30x29" if change == RISING else f"{well}x9 {change}x29 {well}x29"


def labelled(series, node):
    name, _, labels = series.rstrip("}").partition("{")
    return f'{name}{{job="sharesd",instance="n{node}",{labels}}}'


def firing(minute, counts):
    return {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": f"{minute}m",
        "exp_samples": [{"labels": f'{{alertname="Hermes{name}"}}', "value": count} for name, count in counts.items()],
    }


def scenario(changes, faulty_nodes, alerts):
    return {
        "name": f"{changes} on {faulty_nodes}",
        "interval": "1m",
        "input_series": [
            {"series": labelled(series, node), "values": samples(series, well, changes if node < faulty_nodes else {})}
            for node in range(3)
            for series, well in WELL.items()
        ],
        "promql_expr_test": [firing(9, {}), firing(39, alerts), firing(55, {})],
    }


def test_each_alert_fires_on_its_fault_alone_and_clears(promtool, tmp_path):
    assert {name for _, _, alerts in FAULTS for name in alerts} == set(ALERTS)
    promtool("check", "rules", RULES)
    tests = tmp_path / "tests.json"
    tests.write_text(json.dumps({"rule_files": [str(RULES)], "tests": [scenario(*fault) for fault in FAULTS]}))
    promtool("test", "rules", tests)


def test_alerts_about_a_node_name_it(promtool, tmp_path):
    def case(alert, series, severity, summary):
        node = {"node": "n2"} if "node=" in series else {}
        labels = {"job": "sharesd", "instance": "n1", "severity": severity, **node}
        expected = [{"exp_labels": labels, "exp_annotations": {"summary": summary}}]
        return {
            "interval": "1m",
            "input_series": [{"series": labelled(f"sharesd_{series}", 1), "values": "1x5"}],
            "alert_rule_test": [{"alertname": f"Hermes{alert}", "eval_time": "5m", "exp_alerts": expected}],
        }

    about = '{key="web",id="01",node="n2"}'
    lost = "Node n2 was restored, emptied or copied, and gets no shares until an admin acts."
    wrong = "Node n2 has dealt a wrong sub-share, according to n1."
    suspected = "Node n2 may be disturbing refreshes, according to n1."
    slow = "The disk of node n1 is too slow for it to take part in refreshes."
    cases = [
        case("SeatLost", f"key_seat_lost{about}", "critical", lost),
        case("WrongDealer", f"key_member_faulty{about}", "critical", wrong),
        case("SuspectedNode", f"key_member_suspected{about}", "warning", suspected),
        case("StorageSlow", "storage_slow", "warning", slow),
    ]
    tests = tmp_path / "tests.json"
    tests.write_text(json.dumps({"rule_files": [str(RULES)], "tests": cases}))
    promtool("test", "rules", tests)


def test_the_manual_lists_each_alert():
    assert sorted(re.findall(r"(?m)^\| `Hermes(\w+)`", (SOURCE / "docs/monitoring.md").read_text())) == sorted(ALERTS)
