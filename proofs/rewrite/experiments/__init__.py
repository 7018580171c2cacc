"""Chooses what to ask the legacy system next."""
