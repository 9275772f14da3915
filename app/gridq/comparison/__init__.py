"""Comparisons of algorithms: two learners in lockstep, and sweeps over many seeds with their charts."""
