"""Distributed hypothesis testing that survives lost links and lying sensors."""
