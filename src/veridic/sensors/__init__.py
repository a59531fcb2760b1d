"""Sensors turn readings into log-likelihoods. One file per kind."""
