"""Synchronization of pages with their browsers over any channel, independent of Panel."""
