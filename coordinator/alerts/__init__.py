"""Alerts: written to the outbox with their cause, then worded and sent."""
