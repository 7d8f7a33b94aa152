"""Options in, Rich out. Each command is a call to `api`."""
