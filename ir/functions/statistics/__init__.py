"""Moments, quantiles and histograms."""
