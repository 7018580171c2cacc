"""The Celery app: one lease in, one report out."""
