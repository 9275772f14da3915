"""The textbook's figures and examples, as files."""
