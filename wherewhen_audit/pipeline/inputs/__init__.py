"""What a run is made from: its options, its files or Dataset, their labels, and whether they are still the same."""
