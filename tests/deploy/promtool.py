"""The alert rules as shipped, and Debian's promtool to run them."""

import json
import os
import re

from support import debs
from support.paths import SOURCE
from support.processes import run

RULES = SOURCE / "deploy/prometheus/alerts.yml"
MANUAL = SOURCE / "docs/monitoring.md"
SEVERITIES = dict(re.findall(r"(?s)alert: Hermes(\w+).*?severity: (\w+)", RULES.read_text()))
NODE_RULES, _, SERVER_RULES = RULES.read_text().partition("  - name: hermes-servers")
SERVER_ALERTS = set(re.findall(r"alert: Hermes(\w+)", SERVER_RULES))
NODE_ALERTS = set(SEVERITIES) - SERVER_ALERTS


def promtool(*words, **options):
    tree = debs.unpacked("prometheus")
    environment = {**os.environ, "LD_LIBRARY_PATH": debs.library_path(tree)}
    result = run(tree / "usr/bin/promtool", *words, env=environment, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def run_cases(folder, cases, more_rules=(), interval="1m"):
    """Without an order, promtool would take the groups in any. Without a probe, the servers' rules only cost time."""
    probed = any(each["series"].startswith("hermes_") for case in cases for each in case["input_series"])
    (folder / "alerts.yml").write_text(RULES.read_text() if probed else NODE_RULES)
    files = [folder / "alerts.yml", *more_rules]
    groups = [name for path in files for name in re.findall(r"(?m)^  - name: (\S+)", path.read_text())]
    tests = {
        "rule_files": [str(path) for path in files],
        "evaluation_interval": interval,
        "group_eval_order": groups,
        "tests": [{"interval": interval, **case} for case in cases],
    }
    (folder / "tests.json").write_text(json.dumps(tests))
    promtool("test", "rules", folder / "tests.json")


def by_alert(expression, minute, counts):
    return {
        "expr": f"sum by (alertname) ({expression})",
        "eval_time": f"{minute}m",
        "exp_samples": [{"labels": f'{{alertname="Hermes{name}"}}', "value": count} for name, count in counts.items()],
    }


def firing(minute, counts):
    """So many of each of these alerts fire, and no others."""
    return by_alert('ALERTS{alertstate="firing"}', minute, counts)
