"""The MCP server: the commands as tools for a coding agent, inside limits set at start-up."""
