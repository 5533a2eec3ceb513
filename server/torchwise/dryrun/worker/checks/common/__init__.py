"""What several checks share: the trace, causes and fixes. Nothing here reports a mistake."""
