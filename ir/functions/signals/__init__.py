"""Filters and Fourier transforms."""
