"""Ways to find a mask pair: the paper's, the fast one, and the baselines. `registry.py` names them."""
