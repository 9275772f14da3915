"""The Compare tab: two learners side by side, and their means over many seeds."""
