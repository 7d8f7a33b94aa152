"""Edits that take a cue off a clip and put it onto another."""
