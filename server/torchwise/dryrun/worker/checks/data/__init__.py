"""Datasets and loaders that cannot give batches."""
