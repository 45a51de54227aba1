"""Readers of tables on disk."""
