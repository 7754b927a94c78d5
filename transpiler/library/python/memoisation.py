"""Tables of the results of calls, as `functools.lru_cache` keeps them."""

import collections
import functools
from typing import Any

from .hash_tables import Dict
from .prelude import is_exactly

CacheInfo: Any = type(functools.cache(len).cache_info())


def remembered(table: Any, key: Any, fetch: Any, most: Any) -> Any:
    """`fetch()`, once for each key. A table that has the `most` entries is emptied."""
    if most is not None and len(table) > most:
        table.clear()
    return table.get_or_make(key, fetch)


class Cache:
    """The cache of a function that recorded code has decorated."""

    def __init__(self, function: Any, maxsize: Any, typed: Any) -> None:
        self.function, self.maxsize, self.typed = function, maxsize, typed
        results: Any = collections.OrderedDict()
        self.results, results._table = results, Dict()
        self.hits = self.misses = 0

    def _key(self, args: Any, kwargs: Any) -> Any:
        """Python lets a lone `int` be its own key, which no `float` then equals."""
        values = (*args, *kwargs.values())
        types = tuple([type(value) for value in values]) if self.typed else ()
        is_lone = len(args) == 1 and not kwargs and is_exactly(args[0], int)
        return values, tuple(kwargs), types, is_lone

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        results, key = self.results, self._key(args, kwargs)
        if key in results:
            self.hits += 1
            if self.maxsize is not None:
                results.move_to_end(key)
            return results[key]
        self.misses += 1
        result = self.function(*args, **kwargs)
        if self.maxsize is None or key not in results:
            results[key] = result
        if self.maxsize is not None and len(results) > self.maxsize:
            results.popitem(last=False)
        return result

    def cache_info(self) -> Any:
        return CacheInfo(self.hits, self.misses, self.maxsize, len(self.results))

    def cache_clear(self) -> None:
        self.results.clear()
        self.hits = self.misses = 0
