from .database import Database
from .transaction import Closed, Conflict

__all__ = ["Closed", "Conflict", "Database"]
