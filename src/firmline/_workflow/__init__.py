"""Fit, predict and evaluate as plain functions, for the commands and for `report`."""
