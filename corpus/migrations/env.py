"""Alembic's entry point. `corpus.database.migrate` hands it an open transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
