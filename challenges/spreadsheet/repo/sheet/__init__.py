from .graph import CycleError
from .parser import FormulaError
from .workbook import Sheet

__all__ = ["CycleError", "FormulaError", "Sheet"]
