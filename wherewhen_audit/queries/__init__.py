"""DuckDB views and named queries over a stored run."""
