"""Arena races coding agents on identical, isolated forks of a failing repository and judges their patches."""

__version__ = "0.1.0"
