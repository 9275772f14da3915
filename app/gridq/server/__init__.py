"""All use of Panel and Tornado."""
