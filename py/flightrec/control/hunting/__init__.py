"""Runs a program under many schedules until it fails, and explains that run."""
