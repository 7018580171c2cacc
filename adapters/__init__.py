"""Runs traces on each kind of system."""
