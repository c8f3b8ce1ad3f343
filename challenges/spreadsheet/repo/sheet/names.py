"""Cell names and ranges."""

import re

_NAME = re.compile(r"([A-Z]+)([1-9][0-9]*)")


def split(name):
    match = _NAME.fullmatch(name.upper())
    if not match:
        raise ValueError(f"{name} is not a cell")
    column = 0
    for letter in match[1]:
        column = column * 26 + ord(letter) - ord("A") + 1
    return column, int(match[2])


def join(column, row):
    letters = ""
    while column:
        column, digit = divmod(column, 26)
        letters = chr(ord("A") + digit - 1) + letters
    return f"{letters}{row}"


def rectangle(first, second):
    (left, top), (right, bottom) = sorted([split(first), split(second)])
    return [join(column, row) for column in range(left, right + 1) for row in range(top, bottom + 1)]
