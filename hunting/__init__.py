"""Opens sides from specs, then hunts, replays and minimizes."""
