"""Pretrained networks that part a clip into its actor, what the actor handles, and the scene, and that name them."""
