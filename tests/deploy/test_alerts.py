"""The alert rules and the dashboard's queries, as promtool sees them."""

import json

import pytest
import yaml
from host import DEPLOY, run

ALERTS = DEPLOY / "helm/files/alerts.yaml"
RULES = {
    rule["alert"]: rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]
}
# Every value as text, or 0x99 would be a hexadecimal number.
CASES = yaml.load((DEPLOY.parent / "tests/deploy/alert-cases.yaml").read_text(), yaml.BaseLoader)
PANELS = json.loads((DEPLOY / "grafana-dashboard.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]


def test_every_rule_is_valid_has_a_case_and_says_what_to_do():
    run("promtool", "check", "rules", ALERTS)
    assert RULES.keys() == CASES.keys()
    assert all(rule["annotations"]["action"] for rule in RULES.values())


@pytest.mark.parametrize("alert", CASES)
def test_it_fires_once_on_trouble_and_not_before(host, alert):
    case = CASES[alert]

    def scenario(series, firing_by_minute):
        inputs = [
            {"series": name.replace("{", '{job="draftgate", namespace="drafts", '), "values": values}
            for name, values in series.items()
        ]
        count = f'count(ALERTS{{alertname="{alert}", alertstate="firing"}}) or vector(0)'
        checks = [
            {"expr": count, "eval_time": f"{minute}m", "exp_samples": [{"labels": "{}", "value": firing}]}
            for minute, firing in firing_by_minute.items()
        ]
        return {"interval": "1m", "input_series": inputs, "promql_expr_test": checks}

    minute = int(case["fires_at"])
    tests = [
        scenario(case["trouble"], {minute - 1: 0, minute: 1}),
        scenario(case["calm"], {minute: 0, minute + 20: 0}),
    ]
    run(
        "promtool",
        "test",
        "rules",
        host.write("test.yaml", yaml.dump({"rule_files": [str(ALERTS)], "tests": tests})),
    )


def test_the_dashboard_queries_parse(host):
    rules = [
        {"record": f"query_{number}", "expr": query.replace("$__rate_interval", "5m")}
        for number, query in enumerate(QUERIES)
    ]
    checked = run(
        "promtool",
        "check",
        "rules",
        host.write("rules.yaml", yaml.dump({"groups": [{"name": "all", "rules": rules}]})),
    )
    assert f"{len(QUERIES)} rules found" in checked
