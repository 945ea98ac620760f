"""The alert rules on made-up series. test_real_alerts.py and test_manual.py run them on real clusters' metrics."""

import re

import pytest
from deploy.promtool import MANUAL, NODE_ALERTS, RULES, SEVERITIES, by_alert, firing, promtool, run_cases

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
    'sharesd_key_epoch{key="web"}': 1,
    'sharesd_key_roster_version{key="web"}': 7,
    'sharesd_client_new_address_timestamp_seconds{client="www",address="192.0.2.1/32"}': ABSENT,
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
    ({"key_members": 4}, 3, {"MemberUnseen": 1}),
    ({"key_members": 5}, 3, {"MemberUnseen": 1, "OldSharesAtLarge": 1}),
    ({"new_address": 600}, 2, {"NewClientAddress": 1}),
    ({"grant_expiry": 13 * DAY}, 3, {"GrantExpiring": 1}),
    ({"grant_expiry": 60}, 3, {"GrantExpired": 1}),
    ({"denials": RISING}, 2, {"Denials": 1}),
    ({"failed_writes": RISING}, 1, {"StorageFailing": 1}),
    ({"storage_failing": 1, "healthy": 0}, 1, {"StorageFailing": 1, "NodeUnhealthy": 1}),
    ({"alarms": RISING}, 1, {"FaultyPeer": 1}),
    ({"seat_lost": 1}, 1, {"SeatLost": 1}),
    ({"member_faulty": 1}, 2, {"WrongDealer": 1}),
    ({"member_suspected": 1}, 1, {"SuspectedNode": 1}),
    ({"storage_slow": 1}, 1, {"StorageSlow": 1}),
    ({"shed": RISING}, 1, {"Overloaded": 1}),
    ({'le="1"': RISING, "Inf": RISING}, 1, {"SlowOperations": 1}),
    ({"bucket": RISING}, 1, {}),
    ({"audit_dropped": RISING}, 1, {"AuditLinesLost": 1}),
    ({"memory_locked": 0}, 1, {"MemoryNotLocked": 1}),
]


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


def scenario(changes, faulty_nodes, alerts):
    return {
        "name": f"{changes} on {faulty_nodes}",
        "input_series": [
            {"series": labelled(series, node), "values": samples(series, well, changes if node < faulty_nodes else {})}
            for node in range(3)
            for series, well in WELL.items()
        ],
        "promql_expr_test": [firing(9, {}), firing(39, alerts), firing(55, {})],
    }


def test_each_alert_fires_on_its_fault_alone_and_clears(tmp_path):
    assert {name for _, _, alerts in FAULTS for name in alerts} == NODE_ALERTS
    promtool("check", "rules", RULES)
    run_cases(tmp_path, [scenario(*fault) for fault in FAULTS])


def test_alerts_about_a_node_name_it(tmp_path):
    def case(alert, series, summary, nodes=(1,), **labels):
        expected = [{"exp_labels": {"severity": SEVERITIES[alert], **labels}, "exp_annotations": {"summary": summary}}]
        return {
            "input_series": [{"series": labelled(f"sharesd_{series}", node), "values": "1x5"} for node in nodes],
            "alert_rule_test": [{"alertname": f"Hermes{alert}", "eval_time": "5m", "exp_alerts": expected}],
        }

    about, target = '{key="web",id="01",node="n2"}', {"job": "sharesd", "instance": "n1"}
    lost = "Node n2 was restored, emptied or copied, and gets no shares until an admin acts."
    wrong = "Node n2 has dealt a wrong sub-share, according to: n1 n3"
    suspected = "Node n2 may be disturbing refreshes or signatures, according to: n1 n3"
    slow = "The disk of node n1 is too slow for it to take part in refreshes."
    cases = [
        case("SeatLost", f"key_seat_lost{about}", lost, node="n2", **target),
        case("WrongDealer", f"key_member_faulty{about}", wrong, (1, 3), node="n2"),
        case("SuspectedNode", f"key_member_suspected{about}", suspected, (1, 3), node="n2"),
        case("StorageSlow", "storage_slow", slow, **target),
    ]
    run_cases(tmp_path, cases)


def key_series(key, node, held, present="1x40", members=3):
    """`present` is 1 while the node reports the key."""
    figures = {"threshold": 2, "members": members, "roster_version": 7, "epoch": 1, "seat_lost": 0}
    values = {name: re.sub(r"\b1(?=x)", str(value), present) for name, value in figures.items()} | {"share_held": held}
    return [
        {"series": labelled(f'sharesd_key_{name}{{key="{key}",id="{key}"}}', node), "values": each}
        for name, each in values.items()
    ]


NODES_UP = [{"series": labelled("up", node), "values": "1x40"} for node in range(3)]
EVER = 'count_over_time(ALERTS{alertstate="firing"}[1h])'


@pytest.mark.parametrize("nodes_without", [1, 2])
def test_brief_troubles_of_one_key_after_another_do_not_add_up(tmp_path, nodes_without):
    series = list(NODES_UP)
    for minute in range(1, 30):
        for node in range(3):
            series += key_series(f"old{minute}", node, f"1x{minute} {int(node >= nodes_without)} 1x40")
            late = minute + (node < nodes_without)  # a new key reaches Prometheus with one node's scrape first
            series += key_series(f"new{minute}", node, f"_x{late} 1x40", f"_x{late} 1x40")
    run_cases(tmp_path, [{"input_series": series, "promql_expr_test": [by_alert(EVER, 35, {})]}])


def test_a_dead_node_pages_beside_a_lost_seat_or_a_lost_key(tmp_path):
    def case(series, **alerts):
        critical = 'ALERTS{alertstate="firing",severity="critical"}'
        return {"input_series": NODES_UP + series, "promql_expr_test": [by_alert(critical, 9, alerts)]}

    pair = key_series("web", 0, "1x40") + key_series("web", 1, "1x40")
    gone = key_series("mail", 0, "1x1 stale", "1x1 stale")
    four = [each for node in range(3) for each in key_series("web", node, f"{int(node > 0)}x40", members=4)]
    next(each for each in four if "seat_lost" in each["series"])["values"] = "1x40"
    run_cases(tmp_path, [case(pair + gone, KeyCannotSign=1, NoSpareNode=1), case(four, SeatLost=1, NoSpareNode=1)])


def test_a_lost_key_is_remembered_for_a_year_by_a_prometheus_that_is_down_for_13_days_at_a_time(tmp_path):
    lost = {"labels": 'key:sharesd_cannot_sign:bool{key="web",id="web"}', "value": 1}
    check = {"expr": "key:sharesd_cannot_sign:bool", "eval_time": f"{29 * 13}d", "exp_samples": [lost]}
    series = key_series("web", 0, "1x0 stale", "1x0 stale")
    run_cases(tmp_path, [{"input_series": series, "promql_expr_test": [check]}], interval="13d")


def test_the_manual_lists_each_alert_with_its_severity():
    assert sorted(re.findall(r"(?m)^\| `Hermes(\w+)` \| (\w+)", MANUAL.read_text())) == sorted(SEVERITIES.items())
