"""The `counterfarm` command: parse, call, print."""
