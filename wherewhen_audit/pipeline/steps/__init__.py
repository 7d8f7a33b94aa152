"""The steps of an audit. Each `Step` in this folder is found, and runs after those that it needs."""
