"""Sets of payoffs: lookups and hull geometry."""
