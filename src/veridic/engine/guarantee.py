"""What may be said of a result's error. Nothing is claimed that the rule and the models do not give."""

from typing import Literal, NamedTuple

from veridic.errors import listing
from veridic.scenario import Scenario

Kind = Literal["proven", "calibrated", "none"]


class Guarantee(NamedTuple):
    kind: Kind
    statement: str
    assumptions: tuple[str, ...] = ()


def guarantee(scenario: Scenario, liars: int = 0, steps: int = 0) -> Guarantee:
    """For a run with this many injected liars, whose longest episode has `steps`."""
    rule, faults = scenario.rule, scenario.faults
    if not rule.proves:
        holds = rule.promise() and liars <= faults and all(one.is_exact for one in scenario.agents.values())
        return Guarantee("none", f"{rule.name} has no error bound." + (f" {rule.promise()}" if holds else ""))
    if scenario.setting.change > 1:
        return Guarantee("none", "The bound needs one truth throughout, and simulation.change is set.")
    if liars > faults:
        return Guarantee("none", f"The number of liars ({liars}) is more than faults = {faults} allows.")
    bound = f"The chance that any honest agent rules out the truth is at most {scenario.error:g}"
    at_most = (
        f"at most {faults} {'agent lies' if faults == 1 else 'agents lie'}" if faults else "no agent lies"
    )
    calibration = scenario.calibration
    if calibration is not None:
        if calibration.digest and calibration.digest != scenario.digest:
            changed = "The hypotheses, prior, agents or sensors have changed since they were calibrated"
            return Guarantee("none", f"{changed}; run `veridic fit` again.")
        if shortfall := calibration.shortfall(scenario.error, faults, steps):
            return Guarantee("none", shortfall)
        alike = f"new episodes, of up to {calibration.steps:,} steps, are like those it was fitted on"
        average = ", on average over new groups" if calibration.groups else ""
        return Guarantee("calibrated", f"{bound}{average}.", (at_most, alike))
    inexact = [name for name, sensor in scenario.agents.items() if not sensor.is_exact]
    if inexact:
        return Guarantee(
            "none",
            f"The likelihoods of {listing(inexact)} are not known to be exact; calibrate them with "
            "`veridic fit`, or declare exact = true.",
        )
    assumptions = [
        at_most,
        "the likelihoods are exact",
        "each reading counts once",
        "a gap does not depend on the missing value",
    ]
    if scenario.setting.independent:
        assumptions.append("sensors are independent given the hypothesis")
    return Guarantee("proven", f"{bound}.", tuple(assumptions))
