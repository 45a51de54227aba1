"""Minimisers, penalty paths, held-out scores and calibration. They return records."""
