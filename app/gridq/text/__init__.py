"""Numbers, equations and narration as text."""
