"""The menu of the textbook's figures."""
