"""The steps of a scan. Each `Step` in this folder is found, and runs after those that it needs."""
