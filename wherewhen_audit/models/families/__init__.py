"""Loaders for each kind of model file."""
