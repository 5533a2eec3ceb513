"""What several checks share: the trace, causes and fixes."""
