"""The verbs on a trace. Opens no socket, database or process."""
