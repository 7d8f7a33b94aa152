"""Clips and masks as pictures."""
