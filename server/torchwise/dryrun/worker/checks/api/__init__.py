"""Functions, modules and optimizers that are used in a way that cannot work."""
