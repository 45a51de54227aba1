"""Fit and predict on a table in parts. Only `dask_input` loads Dask."""
