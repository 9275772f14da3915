"""Serialization of a page's state as a scene file or a link."""
