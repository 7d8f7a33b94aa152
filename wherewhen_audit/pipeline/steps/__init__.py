"""The steps of an audit, one file each. `registry.py` lists them."""
