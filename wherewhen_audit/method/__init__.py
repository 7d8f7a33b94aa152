"""The perturbation, the mask optimisers, the probes and the curves: tensors in, tensors out."""
