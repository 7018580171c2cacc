"""Campaigns, schedules, leases and alerts."""
