"""The built-in contracts, as data."""
