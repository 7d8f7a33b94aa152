"""Remedies that several of the loaders' errors share."""

OWN_MODEL_ADVICE = "For any other network, build it in a Python file and give --model FILE.py:FACTORY."
CLASSES_ADVICE = "Give --classes FILE with the model's class names in the order of its outputs."
