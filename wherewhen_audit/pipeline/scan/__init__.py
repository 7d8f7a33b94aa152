"""A scan: the steps, inputs and results of a dataset that is looked at with no model."""
