import pytest
from sheet import CycleError, FormulaError, Sheet


def test_arithmetic():
    sheet = Sheet()
    sheet.set("A1", "=1 + 2 * (7 - 3) / 4")
    assert sheet.get("A1") == 3


def test_a_change_reaches_the_cells_that_read_it():
    sheet = Sheet()
    sheet.set("A1", 2)
    sheet.set("B1", "=SUM(A1:A3) * 3")
    assert sheet.get("B1") == 6
    sheet.set("A3", 1)
    assert sheet.get("B1") == 9


def test_errors():
    sheet = Sheet()
    with pytest.raises(FormulaError):
        sheet.set("A1", "=1 +")
    with pytest.raises(CycleError):
        sheet.set("A2", "=A2")


def test_a_number_typed_over_a_formula_stays():
    sheet = Sheet()
    sheet.set("B1", "=A1")
    sheet.set("B1", 5)
    sheet.set("A1", 1)
    assert sheet.get("B1") == 5
