"""The Edit world tab."""
