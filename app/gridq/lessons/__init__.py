"""Lessons: the file format, the built-in catalog, scene playback and a student's progress."""
