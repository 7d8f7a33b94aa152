"""Cues: their kinds, how they are proposed and tried, their saved form, and the augmentation."""
