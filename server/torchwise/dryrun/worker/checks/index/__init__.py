"""Subscripts, indices and labels that do not fit."""
