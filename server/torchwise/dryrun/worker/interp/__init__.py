"""The interpreter for the program's own Python."""
