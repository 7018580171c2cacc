"""Sync engines and live queries: each trace is written as calls to the engine's own API, and run in Node."""
