"""One reader for each dataset layout. `registry.py` names them."""
