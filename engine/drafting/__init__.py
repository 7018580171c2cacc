"""Drafts a contract from what a user already has, and says what it assumed and what it left out."""
