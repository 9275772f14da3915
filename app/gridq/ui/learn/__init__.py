"""The Learn tab, whose views the other tabs also use."""
