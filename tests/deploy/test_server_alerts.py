"""The alerts about servers, on what `hermes probe` really prints. Its dates move to the playback's clock."""

import time

from deploy.promtool import SERVER_ALERTS, SEVERITIES, firing, run_cases
from deploy.test_alerts import key_series, labelled
from support.probing import series_of, server_files
from support.site import server_site  # noqa: F401

TARGET = {"job": "node", "instance": "www"}
STEPS = 30


def scraped(text, values=f"{{}}x{STEPS}", probed=f"0+60x{STEPS}"):
    """`values` is promtool's notation, with a place for each sample's value."""
    now, target = int(time.time()), 'job="node",instance="www"'
    inputs = [{"series": f"up{{{target}}}", "values": f"1x{STEPS}"}]
    inputs += [{"series": labelled("up", 0), "values": f"1x{STEPS}"}]
    for series, value in series_of(text).items():
        name, _, labels = series.rstrip("}").partition("{")
        notation = probed if "probe_timestamp" in name else values.format(value - now * ("timestamp" in name))
        inputs.append({"series": f"{name}{{{target},{labels}}}", "values": notation})
    return inputs


def case(inputs, minute, **summaries):
    """After so many minutes these alerts fire, once each, and no others."""
    alerts = [
        {
            "alertname": f"Hermes{name}",
            "eval_time": f"{minute}m",
            "exp_alerts": [
                {"exp_labels": {"severity": SEVERITIES[name], **TARGET}, "exp_annotations": {"summary": summary}}
            ],
        }
        for name, summary in summaries.items()
    ]
    checks = [firing(minute, dict.fromkeys(summaries, 1))]
    return {"input_series": inputs, "promql_expr_test": checks, "alert_rule_test": alerts}


def test_each_fires_on_its_fault_alone_and_once_for_a_server(site, tmp_path):
    def probe(*files):
        return site.hermes("probe", "--state", ".", *files, cwd=tmp_path).stdout

    def with_files(name, **how):
        return probe(server_files(site, tmp_path, name, **how).name)

    well = with_files("a", days_left=14, marks=["succeeded"])
    short = with_files("b", days_left=1, lifetime=6)
    expiring, expired = with_files("c", days_left=12), with_files("d", days_left=-1)
    failed_once = with_files("e", days_left=20, marks=["succeeded", "failed"])
    revoked = with_files("f", days_left=80, marks=["succeeded", "failed", "revoked"])
    never_renewed = with_files("g", days_left=80, marks=[])
    missing = probe("missing.key")
    site["n2"].stop()
    few = probe("a.key", "b.key")
    site["n3"].stop()
    cut_off = probe("a.key", "b.key")

    def held_by(count):
        return [each for node in range(3) for each in key_series("web", node, f"{int(node < count)}x40")]

    cannot = "Server www cannot sign with {} key file(s), so handshakes fail: {}"
    no_spare = "Server www has no spare node for 2 key file(s). It cannot use: n2"
    stale = "The probe on server www does not report."
    never_reported = [*scraped(""), {"series": 'up{job="node",instance="new",hermes="server"}', "values": "1x30"}]
    by_minute = [
        *(case(scraped(text), 12) for text in (well, short, failed_once)),
        case(scraped(cut_off) + held_by(3), 1),
        case(scraped(cut_off) + held_by(3), 2, KeyCannotSignFromServer=cannot.format(2, "a.key b.key")),
        case(scraped(missing), 2, KeyCannotSignFromServer=cannot.format(1, "missing.key")),
        case(scraped(few) + held_by(3), 5, FewNodesInReach=no_spare),
        case(
            scraped(expiring),
            1,
            CertificateExpiring="1 certificate(s) on www should have been renewed, and expire soon: c.key",
        ),
        case(scraped(expired), 1, CertificateExpired="1 certificate(s) on www have expired: d.key"),
        case(
            scraped(revoked),
            1,
            CertificateRevoked="1 certificate(s) on www are revoked, and could not be replaced: f.key",
        ),
        case(scraped(cut_off, probed=f"0x{STEPS}"), 11, ProbeStale=stale),
        case(scraped(well, "{} stale", "0 stale"), 11, ProbeStale=stale),
        case(scraped(well, "{} stale", "0 stale")[1:], 11),  # no longer a target
        {"input_series": never_reported, "promql_expr_test": [firing(9, {}), firing(10, {"ProbeStale": 1})]},
        # A fault of the nodes is told once.
        {"input_series": scraped(cut_off) + held_by(1), "promql_expr_test": [firing(6, {"KeyCannotSign": 1})]},
        {"input_series": scraped(few) + held_by(2), "promql_expr_test": [firing(6, {"NoSpareNode": 1})]},
    ]
    mended = scraped(cut_off, "{}x3 stale")
    next(each for each in mended if "can_sign" in each["series"])["values"] = "0x3 1x9"
    by_minute.append(
        {"input_series": mended, "promql_expr_test": [firing(3, {"KeyCannotSignFromServer": 1}), firing(4, {})]}
    )
    run_cases(tmp_path, by_minute)

    hourly = f"0+3600x{STEPS}"
    idle = "Nothing renews 1 certificate(s) on www. Is hermes-renew.timer enabled?"
    by_hour = [
        case(scraped(failed_once, probed=hourly), 12 * 60),
        case(
            scraped(failed_once, probed=hourly),
            14 * 60,
            RenewalFailing="Renewal fails for 1 certificate(s) on www: e.key",
        ),
        case(scraped(never_renewed, probed=hourly), 12 * 60),
        case(scraped(never_renewed, probed=hourly), 13 * 60, RenewalNotRunning=idle),
    ]
    run_cases(tmp_path, by_hour, interval="1h")
    seen = {test["alertname"] for each in by_minute + by_hour for test in each.get("alert_rule_test", [])}
    assert seen == {f"Hermes{name}" for name in SERVER_ALERTS}
