"""Figures and HTML pages, made from result files alone."""
