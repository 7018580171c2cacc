"""Writes many witnesses as a test suite, in a built-in format or through a template."""
