"""Distributed hypothesis testing that survives lost links and lying sensors."""

from importlib import import_module
from typing import Any

# Each name is imported on first use, so that `veridic --help` loads neither NumPy nor Numba.
_HOMES = {
    "Agent": "engine.agent",
    "Categorical": "sensors.categorical",
    "Chain": "sensors.chain",
    "Classifier": "sensors.classifier",
    "Distribution": "sensors.distribution",
    "Gaussian": "sensors.gaussian",
    "HiddenMarkov": "hmm.model",
    "InputError": "errors",
    "Keyring": "live.keys",
    "Liar": "liars.base",
    "Linear": "sensors.linear",
    "LiveAgent": "live.node",
    "Mixed": "sensors.mixed",
    "Mixture": "sensors.mixture",
    "Poisson": "sensors.poisson",
    "PythonRule": "rules.belief",
    "Scenario": "scenario",
    "Scores": "sensors.scores",
    "Sensor": "sensors.base",
    "agent": "live.console",
    "check": "analysis.check",
    "compare": "comparing.compare",
    "examples": "scenario",
    "fit": "fitting.fit",
    "from_hmmlearn": "sensors.imported",
    "keygen": "live.keys",
    "load": "scenario",
    "plan": "analysis.plan",
    "reproduce": "studies",
    "run": "engine.run",
    "score": "hmm.scoring",
    "swarm": "live.swarm",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("veridic")
    if name not in _HOMES:
        raise AttributeError(f"module 'veridic' has no attribute {name!r}")
    return getattr(import_module(f"veridic.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
