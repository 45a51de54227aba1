"""Losses as functions of the rows' scores. They know nothing of columns or solvers."""
