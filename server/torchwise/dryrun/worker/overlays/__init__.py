"""What stands in for the parts of a library that must not, or cannot, really be called."""
