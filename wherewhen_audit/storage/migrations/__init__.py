"""Runs of earlier formats, in the terms of the present one. No other code knows those formats."""
