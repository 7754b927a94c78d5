"""The hooks that take a value apart for a pattern. Each gives a tuple of the parts, or None.

They follow CPython's `MATCH_` instructions. The recorder inlines these very functions.
"""

from typing import Any

# The flags by which CPython knows how a class matches.
_SEQUENCE, _MAPPING, _MATCHES_ITSELF = 1 << 5, 1 << 6, 1 << 22

Parts = tuple[Any, ...] | None


class _Missing:
    """The class itself stands for a key or an attribute that is not there."""


def has_flag(value: object, flag: int) -> bool:
    return bool(type(value).__flags__ & flag)


def match_sequence(subject: Any, count: int, star: int | None, binds_star: bool) -> Parts:
    """For `count` patterns, of which the one at the position `star` takes any number of items."""
    if not has_flag(subject, _SEQUENCE):
        return None
    length = len(subject)
    if star is None:
        return tuple(subject[k] for k in range(count)) if length == count else None
    if length < count - 1:
        return None
    after = count - 1 - star
    first = tuple(subject[k] for k in range(star))
    middle = list(subject)[star : length - after] if binds_star else None
    return (*first, middle, *(subject[length - after + k] for k in range(after)))


def match_mapping(subject: Any, keys: tuple[Any, ...], binds_rest: bool) -> Parts:
    if not has_flag(subject, _MAPPING) or (keys and len(subject) < len(keys)):
        return None
    parts: tuple[Any, ...] = ()
    for position, key in enumerate(keys):
        if key in keys[:position]:
            raise ValueError(f"mapping pattern checks duplicate key ({key!r})")
        value = subject.get(key, _Missing)
        if value is _Missing:
            return None
        parts = (*parts, value)
    if not binds_rest:
        return parts
    return (*parts, {key: value for key, value in subject.items() if key not in keys})


def match_class(subject: Any, cls: Any, count: int, keywords: tuple[str, ...]) -> Parts:
    """For `count` positional patterns, and then one for each of the `keywords`."""
    if not isinstance(cls, type):
        raise TypeError("called match pattern must be a class")
    if not isinstance(subject, cls):
        return None
    names = getattr(cls, "__match_args__", _Missing) if count else ()
    itself = (subject,) if names is _Missing and cls.__flags__ & _MATCHES_ITSELF else ()
    positional: Any = () if names is _Missing else names
    if type(positional) is not tuple:
        raise TypeError(f"{cls.__name__}.__match_args__ must be a tuple")
    if count > len(positional) + len(itself):
        raise TypeError(f"{cls.__name__}() accepts fewer than {count} positional sub-patterns")
    parts: tuple[Any, ...] = itself
    seen: tuple[str, ...] = ()
    for name in (*positional[:count], *keywords):
        if name in seen:
            raise TypeError(f"{cls.__name__}() got multiple sub-patterns for attribute {name!r}")
        value = getattr(subject, name, _Missing)
        if value is _Missing:
            return None
        parts, seen = (*parts, value), (*seen, name)
    return parts
