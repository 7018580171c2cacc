"""Runs the tests that a change adds or alters on the commits before and after it."""
