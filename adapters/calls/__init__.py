"""Adapters for the user's own system, in the calls language. See docs/own-adapters.md."""
