"""Scenarios: who senses what, who hears whom, and how many may lie."""

from veridic.scenario.files import Source, examples, load
from veridic.scenario.schema import Data, Scenario, Simulation

__all__ = ["Data", "Scenario", "Simulation", "Source", "examples", "load"]
