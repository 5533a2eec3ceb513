"""Wrong dtypes."""
