"""Flask pages, the JSON API and the metrics. Reads and writes rows, and nothing else."""
