"""What a dataset gives away without a classifier: related clips, and classes that need no watching."""
