"""Trace specifications, applied from outside by memory writes; and custom conversions."""
