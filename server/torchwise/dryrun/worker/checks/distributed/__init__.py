"""Mistakes that need several processes."""
