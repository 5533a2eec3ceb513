"""Sizes and ranks that do not fit."""
