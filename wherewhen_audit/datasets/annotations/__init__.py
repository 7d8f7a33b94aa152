"""Annotation files as people save them."""
