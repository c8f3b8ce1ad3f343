import pytest
from sheet import CycleError, Sheet


def filled(**cells):
    sheet = Sheet()
    for name, content in cells.items():
        sheet.set(name, content)
    return sheet


def test_powers():
    formulas = ["=2^3^2", "=2^-1", "=-2^2", "=2^-1*4", "=8/2/2-1-1"]
    assert [filled(A1=formula).get("A1") for formula in formulas] == [512, 0.5, -4, 2, 0]


def test_a_range_between_any_two_corners():
    ranges = ["A1:B2", "B2:A1", "A2:B1", "b1:a2"]
    assert [filled(A1=1, A2=2, B1=4, B2=8, C1=f"=SUM({corners})").get("C1") for corners in ranges] == [15] * 4


def test_columns_around_z():
    sheet = filled(Y1=1, z1=2, AA1=4, AZ1=8, A2="=SUM(Y1:BA1)", A3="=Z1 + AZ1")
    assert (sheet.get("A2"), sheet.get("A3")) == (15, 10)
    sheet.set("Z1", "=Y1 * 5")
    assert (sheet.get("A2"), sheet.get("A3")) == (18, 13)


def test_a_change_reaches_every_cell_of_a_dense_graph():
    sheet = filled(A1=1)
    for row in range(1, 21):
        sheet.set(f"B{row}", "=A1")
        sheet.set(f"C{row}", f"=A1 + B{row}")
        sheet.set(f"D{row}", f"=B{row} + 1")
        sheet.set(f"E{row}", f"=B{row} + C{row} + D{row}")
        sheet.set(f"F{row}", f"=C{row} * 2")
    sheet.set("G1", "=SUM(B1:F20)")
    assert sheet.get("G1") == 20 * 14
    sheet.set("A1", 2)
    assert sheet.get("G1") == 20 * 26


def test_a_refused_cycle_changes_nothing():
    sheet = filled(A1=1, B1="=A1 + 1", C1="=B1 + 1")
    with pytest.raises(CycleError):
        sheet.set("B1", "=C1")
    assert sheet.get("C1") == 3
    sheet.set("A1", 10)
    assert sheet.get("C1") == 12


@pytest.mark.parametrize(("replacement", "value"), [("=C1 + 3", 3), (7, 7), (None, 0)])
def test_a_former_dependency_is_no_cycle(replacement, value):
    sheet = filled(B1="=A1")
    sheet.set("B1", replacement)
    sheet.set("A1", "=B1")
    assert sheet.get("A1") == value


def test_only_what_is_stale_is_computed_again():
    sheet = filled(A1=1, A2=2, B1="=A1", C1="=B1 - B1", D1="=A2")
    sheet.set("D1", "=A1")
    assert sheet.evaluations == 0
    assert [sheet.get(name) for name in ("C1", "C1", "D1")] == [0, 0, 1]
    sheet.set("A2", 5)
    assert [sheet.get(name) for name in ("C1", "D1")] == [0, 1]
    assert sheet.evaluations == 3
