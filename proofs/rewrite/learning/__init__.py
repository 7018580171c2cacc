"""From recorded evidence to ordered rules. Nothing here runs a system."""
