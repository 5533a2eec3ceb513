"""Serves requests: explores a program in several passes, and gathers the report."""
