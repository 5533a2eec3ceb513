"""What autograd refuses."""
