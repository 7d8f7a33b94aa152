"""The records that the other packages exchange, and the stored format."""
