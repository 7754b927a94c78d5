"""Searches in strings that depend on the data."""

from typing import Any

from ..intrinsics import counted


def evaluated(text: Any) -> Any:
    """The same string. While recording, one whose characters the program holds."""
    return text


def contains(text: Any, part: Any) -> Any:
    if not isinstance(part, str):
        raise TypeError("'in <string>' requires string as left operand")
    text, width = evaluated(text), len(part)
    return any(text[start : start + width] == part for start in counted(0, len(text) - width + 1))


def has_affix(text: Any, affixes: Any, at_end: bool) -> Any:
    text = evaluated(text)
    for affix in affixes:
        if (text[max(len(text) - len(affix), 0) :] if at_end else text[: len(affix)]) == affix:
            return True
    return False


def pieces(text: Any, lengths: Any) -> Any:
    """The list of the strings that have been joined to make the text."""
    found, start = [], 0
    for length in lengths:
        found.append(text[start : start + int(length)])
        start += int(length)
    return found
