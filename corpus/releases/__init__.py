"""Releases: the corpus frozen as files, which are stored, packed, compared, imported and checked."""
