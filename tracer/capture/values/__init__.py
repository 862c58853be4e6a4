"""Placeholders for arrays, scalars and Python numbers."""
