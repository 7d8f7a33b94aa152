"""Takes the items of a step to rows: the session, batches, retries and commits, in this process or on Ray."""
