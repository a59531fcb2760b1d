"""Sensors and calibrated thresholds from labelled recordings."""
