"""Answers before anything runs: whether a team can learn, how soon, and on which routes sooner."""
