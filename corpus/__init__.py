"""Postgres tables and migrations, findings and releases."""
