"""Replaces a legacy workflow in five stages: observe, infer, challenge, build and verify."""
