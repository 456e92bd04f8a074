"""Asking this machine what it is."""
