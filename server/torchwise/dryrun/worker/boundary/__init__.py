"""Calls into real libraries and back."""
