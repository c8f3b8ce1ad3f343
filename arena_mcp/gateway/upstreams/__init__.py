"""Sending requests to model servers and parsing their replies."""
