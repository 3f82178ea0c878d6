"""The context that each run owns, and its executor: processes, threads or a Dask cluster."""
