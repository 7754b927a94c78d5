"""A compiled program in the form in which it is stored, and the way from there to an executable."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tostatic.program.quick_tuple import NamedTuple
from tostatic.runtime.boundary import Executable, Stats
from tostatic.runtime.cpu.artifact import Site, SiteKind, Tables
from tostatic.runtime.cpu.executor import restore
from tostatic.runtime.cpu.libraries import Handle
from tostatic.runtime.lazy import LazyModule
from .later import Later, Need

if TYPE_CHECKING:
    from tostatic.program.program import Program
    from tostatic.runtime import backends
else:
    backends = LazyModule("tostatic.runtime.backends")

_NEEDS = {SiteKind.EXIT: Need.SOMETIMES, SiteKind.RAISE: Need.RARELY}


class _Unread(NamedTuple):
    """Stands for a site that ends a call, until one gets there."""

    kind: SiteKind


class _Sites(Sequence[Any]):
    """To iterate over them loads nothing, and to index them loads that site."""

    def __init__(self, sites: Sequence[Site]) -> None:
        self._kinds = bytes(site.kind for site in sites)
        self._usual = {k: site for k, site in enumerate(sites) if site.kind not in _NEEDS}
        self._ends = {
            kind: Later({k: site for k, site in enumerate(sites) if site.kind is kind}, need)
            for kind, need in _NEEDS.items()
        }

    def __len__(self) -> int:
        return len(self._kinds)

    def __iter__(self) -> Any:
        unread = {kind: _Unread(kind) for kind in _NEEDS}
        return (unread.get(kind) or self._usual[k] for k, kind in enumerate(self._kinds))  # type: ignore[call-overload]

    def __getitem__(self, number: Any) -> Any:
        return self._usual.get(number) or self._ends[SiteKind(self._kinds[number])].get()[number]


class Native:
    """A library in the cache, with its tables."""

    def __init__(self, handle: Handle, tables: Tables) -> None:
        self._handle, self._tables = handle, tables._replace(sites=_Sites(tables.sites))

    def executable(self, stats: Stats) -> Executable | None:
        return restore(self._handle, self._tables, stats)


class Interpreted(NamedTuple):
    """An optimised program, for the back ends that have no artifact."""

    program: Program
    backend: str
    on_device: bool

    def executable(self, stats: Stats) -> Executable:
        return backends.interpreter(self.program, stats, self.backend, self.on_device)


class Built(NamedTuple):
    code: Native | Interpreted
    wrapper: Callable[[Executable], Executable] | None  # `signals.deferring`, if it needs that.

    def executable(self, stats: Stats) -> Executable | None:
        """None if the library is no longer there."""
        run = self.code.executable(stats)
        return self.wrapper(run) if run and self.wrapper else run
