"""What every layer shares: values, places, findings, events and the context of a pass."""
