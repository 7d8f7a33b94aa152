"""Decoding: from a clip to the exact frames that a model sees."""
