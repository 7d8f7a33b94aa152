"""A synthetic video set with planted shortcuts, and a classifier trained on it."""
