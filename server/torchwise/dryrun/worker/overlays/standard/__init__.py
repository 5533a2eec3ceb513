"""Modules of the standard library that cannot really be called with unknown values."""
