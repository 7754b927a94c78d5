"""The last stage before the C compiler: from a loop program to an artifact."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tostatic.program.alias import AliasAnalysis, disjoint_inputs
from tostatic.program.location import Location
from tostatic.program.ops import Check, HostCall, StoreExternal
from tostatic.program.ops.control import Exit
from tostatic.runtime.loops import LoopProgram
from ..appends import DirectAppend
from ..artifact import Artifact, CText, KernelText, Site, SiteKind, Tables
from .abi import first_slot
from .entry import EntryEmitter, Marker
from .exact import NEEDS_EXACT_HEADER
from .libm import calls_in, vector_declarations

_INCLUDES = '#include "runtime.h"\n#include "vectors.h"'
# By the text that needs each.
_HEADERS = {"ts_borrow(": "draws.h", "ts_apply": "routines.h", "ts_solve_system": "lapack.h"}
_HEADERS |= {"ts_predicted_quotient(": "division.h", "ts_compressed_": "compressed.h"}
_HEADERS |= {"_dense, ": "dense.h", "ts_expm}": "exponential.h"}
_HEADERS |= {"ts_apply_product": "product_tiles.h", "ts_sort_": "short_sorts.h"}


def emit_c(loops: LoopProgram, mark: Marker = lambda step: []) -> Artifact:
    program, emitter = loops.program, EntryEmitter(loops, mark)
    entry, kernels = emitter.text(), emitter.kernels.functions()
    reader, watched = program.watch or (None, ())
    tables = Tables(
        inputs=tuple(value.type for value in program.inputs),
        disjoint=tuple(disjoint_inputs(loops.graph.alias)),
        sites=tuple(_sites(emitter, loops.graph.alias)),
        routines=tuple(emitter.routines),
        reader=reader,
        watched=tuple((k, first_slot(program.inputs, k)) for k in watched),
    )
    return Artifact(_text(entry, kernels), tables)


def _text(entry: str, kernels: Sequence[KernelText]) -> CText:
    includes = [_INCLUDES, *(f'#include "{n}"' for use, n in _HEADERS.items() if use in entry)]
    texts = [kernel.definition for kernel in kernels]
    includes += ['#include "exact.h"'] * any(map(NEEDS_EXACT_HEADER.search, [entry, *texts]))
    includes += ['#include "undo.h"'] * any("ts_undo_log" in text for text in texts)
    calls = {text: calls_in(text) for text in texts}
    routed = frozenset[str]().union(*(calls[t] for t in texts if "#pragma omp simd" in t))
    placed = (k._replace(context=" ".join(sorted(calls[k.definition] & routed))) for k in kernels)
    return CText("\n".join([*includes, *vector_declarations(routed)]), tuple(placed), entry)


def _sites(emitter: EntryEmitter, alias: AliasAnalysis) -> Iterator[Site]:
    after_effects = alias.after_visible_effects()
    for node in emitter.sites:
        op, types = node.op, tuple(operand.type for operand in node.operands)
        if isinstance(op, Check):
            kind = SiteKind.EXIT if isinstance(op, Exit) else SiteKind.RAISE
            yield Site(kind, op.error, types[1:], node.at, node in after_effects)
        elif isinstance(op, StoreExternal):
            kind = SiteKind.STORE_AT_EXIT if op.slot <= op.AT_EXIT else SiteKind.STORE_EXTERNAL
            yield Site(kind, op.store, types, node.at, store_slot=emitter.store_slots[op.slot])
        else:
            assert isinstance(op, HostCall)
            kind = SiteKind.PYTHON_CALL if node.effects.runs_python else SiteKind.PURE_CALL
            if append := DirectAppend.of(op):
                kind = SiteKind.APPEND_TUPLE if append.is_tuple else SiteKind.APPEND
            yield Site(kind, op, types, node.at, node in after_effects)
    types = tuple(result.type for result in alias.program.body.results)
    yield Site(SiteKind.RETURN, alias.program.result, types, Location())
