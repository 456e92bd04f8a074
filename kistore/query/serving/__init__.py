"""Serving runs by cohort, objective and constraints."""
