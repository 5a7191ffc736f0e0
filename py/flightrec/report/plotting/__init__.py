"""Draws series of samples, in a terminal or in an image."""
