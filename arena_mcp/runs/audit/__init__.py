"""Audits, and the verifier that writes their tests."""
