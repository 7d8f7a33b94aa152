"""Dataset readers that all give the same clip record, and video decoding."""
