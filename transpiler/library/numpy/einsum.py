"""`np.einsum`, as a chain of products of two operands each."""

import operator
import string
from typing import Any

import numpy as np

from tostatic.transpiler.registry import decomposition
from ..arguments import Array, items
from ..axes import grouped, replaced, size_along
from ..intrinsics import at_most, in_any_layout, require_equal, surely
from .contraction_order import Order, cheapest_order
from .products import TINY, contract

Term = tuple[Array, str]
"""An operand, and one label for each of its axes."""

_LETTERS = string.ascii_uppercase + string.ascii_lowercase
_BROADCAST_LABELS = "0123456789"
_ROUGH_SIZES, _USUAL_SIZE = (4, 16, 64, 256, 1024, 4096), 64


def _spelled_out(labels: str, ndim: int) -> str:
    """Replace an ellipsis by labels of its own, aligned from the right as in broadcasting."""
    letters = labels.replace("...", "", 1)
    hidden = ndim - len(letters)
    if letters and not (letters.isalpha() and letters.isascii()):
        raise ValueError(f"invalid subscripts '{labels}' in einsum")
    if hidden < 0 or (hidden > 0 and letters == labels):
        raise ValueError(f"einsum subscripts '{labels}' do not fit {ndim} dimensions")
    if hidden > len(_BROADCAST_LABELS):
        raise NotImplementedError
    return labels.replace("...", _BROADCAST_LABELS[:hidden][::-1])


def _parse(subscripts: str, ranks: list[int]) -> tuple[list[str], str]:
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    parts = given.split(",")
    if len(parts) != len(ranks):
        raise ValueError("einsum needs one group of subscripts for each operand")
    inputs = [_spelled_out(parts[i], ranks[i]) for i in range(len(parts))]
    used = "".join(inputs)
    if not arrow:
        once = [label for label in sorted(used) if label.isalpha() and used.count(label) == 1]
        wanted = "..." + "".join(once)
    hidden = len([label for label in _BROADCAST_LABELS if label in used])
    output = _spelled_out(wanted, len(wanted.replace("...", "")) + hidden)
    if any(label not in used or output.count(label) > 1 for label in output):
        raise ValueError("each output subscript of einsum must appear once, and in an input")
    return inputs, output


def _lettered(sublist: Any) -> str:
    """The subscripts that a list of numbers and ellipses stands for."""
    if not isinstance(sublist, (list, tuple)):
        raise NotImplementedError
    labels = [each if each is ... else operator.index(each) for each in items(sublist)]
    if any(each is not ... and not 0 <= each < len(_LETTERS) for each in labels):
        raise NotImplementedError
    return "".join(["..." if each is ... else _LETTERS[each] for each in labels])


def _among(labels: str, others: str) -> str:
    return "".join([label for label in labels if label in others])


def _except(labels: str, others: str) -> str:
    return "".join([label for label in labels if label not in others])


def _axes(labels: str, chosen: str) -> tuple[int, ...]:
    return tuple([labels.index(label) for label in chosen])


def _simplified(a: Array, labels: str, needed: str) -> Term:
    """Take the diagonal of repeated labels, and sum over those that nothing else needs."""
    for label in labels:
        if labels.count(label) > 1:
            first, second = labels.index(label), labels.rindex(label)
            require_equal(a.shape[first], a.shape[second], f"einsum subscript '{label}'")
            a = np.diagonal(a, 0, first, second)
            labels = labels[:first] + labels[first + 1 : second] + labels[second + 1 :] + label
    if _except(labels, needed):
        a = np.sum(a, _axes(labels, _except(labels, needed)), a.dtype)
    return a, _among(labels, needed)


def _aligned(term: Term, labels: str) -> Array:
    """A view with one axis for each of `labels`, of size 1 where the term has none."""
    a, own = term
    if not labels:
        return a
    ordered = np.transpose(np.asarray(a), _axes(own, _among(labels, own)))
    return ordered[tuple([slice(None) if label in own else None for label in labels])]


def _is_long(term: Term, labels: str) -> bool:
    return len(labels) > 0 and not at_most(size_along(term[0], _axes(term[1], labels)), TINY)


def _product(left: Term, right: Term, needed: str) -> Term:
    """The product, summed over what is not `needed`. Its axes follow the order of `needed`."""
    first, second = left[1], right[1]
    shared = _among(first, second)
    batch, summed = _among(shared, needed), _except(shared, needed)
    rows, columns = _except(first, second), _except(second, first)
    if _is_long(left, summed) and _is_long(left, rows) and _is_long(right, columns):
        small, large = (left, right) if len(first) <= len(second) else (right, left)
        summed = _among(large[1], summed)  # In this order they may merge with no copy.
        if not batch and (product := _along_middle_axes(small, large, summed)):
            return product
        if needed.index(rows[0]) < needed.index(columns[0]):
            return _matrix_product(left, right, batch, summed), batch + rows + columns
        return _matrix_product(right, left, batch, summed), batch + columns + rows
    labels = "".join(sorted(batch + rows + columns, key=needed.index)) + summed
    a, b = _aligned(left, labels), _aligned(right, labels)
    return contract(a, b, _axes(labels, summed)) if summed else a * b, _except(labels, summed)


def _along_middle_axes(small: Term, large: Term, summed: str) -> Term | None:
    """The axes of `large` before the summed ones become a stack, which saves transposing it."""
    before, _, after = large[1].partition(summed)
    if not (before and after and surely(size_along(large[0], _axes(large[1], after)) > 2 * TINY)):
        return None
    stacked = _aligned(small, before + small[1]), before + small[1]
    labels = before + _except(small[1], summed) + after
    return _matrix_product(stacked, large, before, summed), labels


def _matrix_product(left: Term, right: Term, batch: str, summed: str) -> Array:
    (a, first), (b, second) = left, right
    for label in summed:
        i, j = first.index(label), second.index(label)
        (size,) = np.broadcast_shapes((a.shape[i],), (b.shape[j],))
        a = np.broadcast_to(a, replaced(a.shape, i, size))
        b = np.broadcast_to(b, replaced(b.shape, j, size))
    rows, columns = _axes(first, _except(first, second)), _axes(second, _except(second, first))
    product = np.matmul(
        grouped(a, (*[_axes(first, label) for label in batch], rows, _axes(first, summed))),
        grouped(b, (*[_axes(second, label) for label in batch], _axes(second, summed), columns)),
    )
    sizes = [a.shape[axis] for axis in rows] + [b.shape[axis] for axis in columns]
    return in_any_layout(product.reshape((*product.shape[:-2], *sizes)))


def _rough_size(n: int) -> int:
    """A constant near `n`. Guards keep it so if the arguments decide `n`; else it is a guess."""
    for size in _ROUGH_SIZES:
        if surely(n <= 2 * size):
            return size
    return 4 * _ROUGH_SIZES[-1] if surely(n > 2 * _ROUGH_SIZES[-1]) else _USUAL_SIZE


def _order(terms: list[Term], output: str) -> Order:
    if len(terms) < 3:
        return ((0, 1),) * (len(terms) - 1)
    sizes: dict[str, int] = {}
    for a, labels in terms:
        for axis, label in enumerate(labels):
            sizes[label] = max(sizes.get(label, 1), _rough_size(a.shape[axis]))
    return cheapest_order(tuple([labels for _, labels in terms]), output, tuple(sizes.items()))


def _ends_in_a_product(arrays: list[Array], inputs: list[str]) -> bool:
    """Whether every path to a number ends in a matrix product, which gives a 0-d array.

    With `optimize`, other paths give a scalar in some releases of NumPy.
    """
    used = "".join(inputs)
    paired = all(
        len([each for each in inputs if label in each]) == used.count(label) == 2 for label in used
    )
    short = len(inputs) == 2 or (len(inputs) == 3 and min(map(len, inputs)) == 1)
    return paired and short and all(inputs) and not any(surely(1 in a.shape) for a in arrays)


def _is_whole_path(path: Any, count: int) -> bool:
    """Whether the steps of a result of `np.einsum_path` join `count` operands into one."""
    if len(path) < 2 or path[0] != "einsum_path":
        return False
    for step in items(path)[1:]:
        taken = [operator.index(position) for position in step]
        if not taken or any(taken.count(k) > 1 or not 0 <= k < count for k in taken):
            return False
        count -= len(taken) - 1
    return count == 1


@decomposition(np.einsum)
def einsum(subscripts: Any, /, *operands: Any, optimize: Any = False) -> Any:
    if not operands:
        raise NotImplementedError
    if not isinstance(subscripts, str):
        given = (subscripts, *operands)
        groups = ",".join([_lettered(labels) for labels in given[1::2]])
        text = groups + ("->" + _lettered(given[-1]) if len(given) % 2 else "")
        return einsum(text, *given[:-1:2], optimize=optimize)
    if not isinstance(optimize, (bool, str)) and not _is_whole_path(optimize, len(operands)):
        raise NotImplementedError
    arrays = [np.asarray(operand) for operand in operands]
    inputs, output = _parse(subscripts, [a.ndim for a in arrays])
    if len(arrays) == 1 and output and not _except(inputs[0], output):
        if len(inputs[0]) > len(output):
            raise NotImplementedError  # A diagonal that can be written to.
        return np.transpose(arrays[0], _axes(inputs[0], output))
    if optimize and not output:
        if not _ends_in_a_product(arrays, inputs):
            raise NotImplementedError
        return np.asarray(einsum(subscripts, *arrays))
    dtype = np.result_type(*[a.dtype for a in arrays])
    if dtype == np.float16:  # NumPy rounds the sums only, not the products within them.
        return einsum(subscripts, *[a.astype(np.float32) for a in arrays]).astype(dtype)
    terms = []
    for i in range(len(arrays)):
        needed = "".join(inputs[:i] + inputs[i + 1 :]) + output
        terms.append(_simplified(arrays[i].astype(dtype, copy=False), inputs[i], needed))
    summed_early = any(len(terms[i][1]) < len(inputs[i]) for i in range(len(terms)))
    for i, j in _order(terms, output):
        right, left = terms.pop(j), terms.pop(i)
        terms.append(_product(left, right, "".join([labels for _, labels in terms]) + output))
    result, labels = terms[0]
    if len(output) > 1 and (optimize or len(arrays) + summed_early > 2):
        result = in_any_layout(result)  # NumPy's order follows from all labels at once.
    return np.transpose(result, _axes(labels, output)) if output else np.asarray(result)[()]
