"""Claims that people wrote, each beside its evidence."""
