"""What had to be assumed about a model, held against rivals on real clips."""
