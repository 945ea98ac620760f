"""Scrapes of a real cluster, which promtool then plays to the alert rules with time stretched.

Each scrape stands for some minutes. Only two things in it change: dates move to the playback's clock, and counters go
on from where the last scrape left them."""

import itertools
import json
import re
import time
from collections import defaultdict

from deploy.promtool import RULES, SEVERITIES, by_alert, firing, run_cases
from support.nodes import PATIENCE
from support.processes import wait_until

STATES = ["ok", "warning", "critical"]

# The nodes do not tell `hermes status` of these.
METRICS_ONLY = {
    "AuditLinesLost",
    "Denials",
    "FaultyPeer",
    "MemoryNotLocked",
    "NewClientAddress",
    "NodeUnhealthy",
    "Overloaded",
    "SlowOperations",
}


def scrape(node):
    target = f'job="sharesd",instance="{node.name}"'
    samples = {f"up{{{target}}}": int(node.process is not None)}
    for line in node.exposition().splitlines() if node.process else []:
        if not line.startswith("#"):
            series, value = line.rsplit(" ", 1)
            name, _, labels = series.rstrip("}").partition("{")
            samples[f"{name}{{{target},{labels}}}"] = float(value)
    return samples


def is_counter(series):
    return series.partition("{")[0].endswith(("_total", "_bucket", "_count", "_sum"))


def values_of(samples, name):
    return [value for series, value in samples.items() if series.startswith(f"sharesd_{name}{{")]


def in_step(samples):
    """No refresh came between the scrapes, where it would seem to have left a node behind for minutes."""
    dates, held = values_of(samples, "key_epoch_timestamp_seconds"), values_of(samples, "key_share_held")
    return len(set(dates)) == 1 and all(held) and max(values_of(samples, "key_epoch_age_seconds")) <= 3


def notation(values):
    """promtool's, in which a series that ends is marked as Prometheus would."""
    words = []
    for value, run in itertools.groupby(values):
        more = len(list(run)) - 1
        words.append(f"{value}x{more}" if value is not None else "stale" + " _" * more)
    return " ".join(words)


class Recording:
    def __init__(self, site):
        self.site, self.minute, self.seen, self.firing = site, 0, set(), {}
        self.series, self.checks, self.alert_checks = defaultdict(dict), [], []
        self._dates, self._counted, self._totals = {0: 0}, defaultdict(float), defaultdict(float)

    def expect(self, minutes=15, ongoing=False, until=lambda samples: True, **alerts):
        """After so many minutes of the cluster's present state exactly these alerts fire, so many of each, and
        `hermes status --check` is as severe. If `ongoing`, what was counted since the last scrape recurs."""
        severities = [SEVERITIES[name] for name in set(alerts) - METRICS_ONLY]
        self._expect_status(max(severities, key=STATES.index, default="ok"))

        def scraped():
            samples = {series: value for node in self.site.nodes for series, value in scrape(node).items()}
            return until(samples) and samples

        self._add(wait_until(scraped, f"metrics for {alerts}", PATIENCE), minutes, ongoing)
        self._check(alerts, minutes)

    def expect_summary(self, alert, summary, **labels):
        expected = {"exp_labels": {"severity": SEVERITIES[alert], **labels}, "exp_annotations": {"summary": summary}}
        self.alert_checks.append(
            {"alertname": f"Hermes{alert}", "eval_time": f"{self.minute - 1}m", "exp_alerts": [expected]}
        )

    def play(self, more_rules=()):
        """Series that no rule names are left out. They are most of a scrape, and of promtool's time."""
        named = set(re.findall(r"\w+", "".join(path.read_text() for path in (RULES, *more_rules))))
        inputs = [
            {"series": series, "values": notation(values.get(minute) for minute in range(self.minute))}
            for series, values in self.series.items()
            if series.partition("{")[0] in named
        ]
        case = {"input_series": inputs, "promql_expr_test": self.checks, "alert_rule_test": self.alert_checks}
        run_cases(self.site.folder, [case], more_rules)

    def _expect_status(self, state):
        def agrees():
            return self.site.hermes("status", "--check", check=False).returncode == STATES.index(state)

        try:
            wait_until(agrees, f"status to be {state}", PATIENCE)
        except AssertionError as error:
            raise AssertionError(f"{error}: {json.dumps(self.site.status()['problems'])}") from None

    def _add(self, samples, minutes, ongoing):
        shift = 60 * (self.minute + 1) - int(time.time())
        for series, value in samples.items():
            values = [value] * minutes
            if "_timestamp_seconds{" in series:
                values = [self._dates.setdefault(value, value + shift)] * minutes
            elif is_counter(series):
                rise = value - self._counted[series] if value >= self._counted[series] else value
                values = [self._totals[series] + rise * (1 + minute * ongoing) for minute in range(minutes)]
                self._counted[series], self._totals[series] = value, values[-1]
            self.series[series].update(enumerate(values, self.minute))
        self.minute += minutes

    def _check(self, alerts, minutes):
        """Also that on the way nothing else pages, and that a page which goes on has no gap."""
        last, span = self.minute - 1, f"[{60 * minutes - 1}s]"
        allowed = "|".join(f"Hermes{name}" for name in {*self.firing, *alerts})
        pages = 'alertstate="firing",severity="critical"'
        self.checks.append(firing(last, alerts))
        self.checks.append(by_alert(f'count_over_time(ALERTS{{{pages},alertname!~"{allowed}"}}{span})', last, {}))
        for name, count in alerts.items():
            if SEVERITIES[name] == "critical" and self.firing.get(name) == count:
                lasting = f'count_over_time(ALERTS{{{pages},alertname="Hermes{name}"}}{span})'
                self.checks.append(by_alert(lasting, last, {name: count * minutes}))
        self.firing = alerts
        self.seen |= set(alerts)
