"""Finds, installs and supervises programs and pinned package versions."""
