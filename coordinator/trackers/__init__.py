"""The destinations of the outbox that are programs: signed webhooks and GitHub Issues."""
