import json

import pytest


def test_check_exits_with_1_only_when_unsolvable(cli):
    status, out, err = cli("check", "perimeter", "--json")
    result = json.loads(out)
    assert (status, err, result["solvable"], result["tolerated"], result["counterexample"]) == (
        0,
        "",
        True,
        1,
        None,
    )
    assert (result["pairs"][0]["truth"], result["pairs"][0]["sources"]) == (
        "quiet",
        ["gate", "fence", "heat"],
    )
    status, out, _ = cli("check", "perimeter", "--rule", "adht")
    assert status == 1 and "Counterexample" in out and "use the rule ledger" in out
    assert cli("check", "perimeter", "--rule", "adaptive", "--faults", "0").status == 0


def test_plan_writes_a_scenario_that_check_passes(cli, tmp_path):
    path = tmp_path / "planned.toml"
    status, out, _ = cli("plan", "search", "-o", path, "--effort", "0.01", "--json")
    assert (status, json.loads(out)["output"]) == (0, str(path))
    assert cli("check", path).status == 0
    written = path.read_text()
    status, out, _ = cli("plan", "search", "-o", path, "--rule", "min")
    assert (status, path.read_text()) == (1, written) and "No routes can pass" in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["check", "perimeter", "--rule", "ledgr"], "did you mean 'ledger'"),
        (["check", "perimeter", "--rule", "vote"], "two hypotheses"),
        (["plan", "perimeter"], 'only kind = "routes"'),
        (["plan", "search", "--effort", "nan"], "effort"),
        (["plan", "search", "-o", "absent/out.toml"], "does not exist"),
    ],
)
def test_bad_input_gets_one_message(cli, arguments, cause):
    status, out, err = cli(*arguments)
    assert (status, out, len(err.splitlines())) == (2, "", 1) and cause in err
