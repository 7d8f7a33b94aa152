"""The kinds of cue. Each `Cue` in this folder is found, and is looked for."""
