"""All that is Dask's. It is loaded only for a table in parts."""
