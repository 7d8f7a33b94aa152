"""Made-up videos, models and runs whose truth is known. The tests and the benchmarks both stand on these."""
