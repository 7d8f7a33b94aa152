"""Faster equivalents of a model, each checked against the plain one."""
