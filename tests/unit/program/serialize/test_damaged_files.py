"""A loaded file is data: whatever is in it, it is refused or it stays inside its arrays."""

import contextlib
import json
import random
import zipfile

import numpy as np
import pytest

import tostatic
from saved_version1 import VERSION_1, arguments
from tostatic.program import ops
from tostatic.program.serialize import archive
from tostatic.runtime.reference import Run

TEXT, ARRAYS = archive.unpack(VERSION_1)


def written(path, document):
    path.write_bytes(archive.pack(json.dumps(document), ARRAYS))
    return path


def entries(tree):
    """Every container of the JSON, with each of its keys."""
    if isinstance(tree, dict | list):
        for key in tree if isinstance(tree, dict) else range(len(tree)):
            if key != "at":
                yield tree, key
                yield from entries(tree[key])


def first(document, op):
    return next(tree for tree, key in entries(document) if key == "op" and tree[key] == op)


def rezipped(path, name, change):
    with zipfile.ZipFile(VERSION_1) as old, zipfile.ZipFile(path, "w") as new:
        for member in old.namelist():
            new.writestr(member, change(old.read(member)) if member == name else old.read(member))
    return path


@pytest.mark.parametrize(
    ("name", "change", "text"),
    [
        ("manifest.json", lambda b: b.replace(b'"version": 1', b'"version": 3'), "upgrade"),
        ("manifest.json", lambda b: b"[" * 100_000, "damaged"),
        ("program.json", lambda b: b.replace(b"add", b"sub"), "checksum of program.json"),
        ("program.json", lambda b: b" " * (archive.MAX_TEXT_BYTES + 1), "larger than"),
        ("arrays/0.npy", lambda b: b[:-1] + b"!", "checksum of arrays/0.npy"),
    ],
)
def test_a_changed_member_is_noticed(tmp_path, name, change, text):
    with pytest.raises(tostatic.FileFormatError, match=text):
        tostatic.load(rezipped(tmp_path / "f.tsp", name, change))


def test_short_foreign_and_oversized_files_are_refused(tmp_path):
    path = tmp_path / "f.npz"
    for content in (b"", b"text", VERSION_1.read_bytes()[:-30]):
        path.write_bytes(content)
        with pytest.raises(tostatic.FileFormatError, match="f.npz: it is not a saved program"):
            tostatic.load(path)
    np.savez(path, x=1)
    with pytest.raises(tostatic.FileFormatError, match="not a saved program"):
        tostatic.load(path)
    with pytest.raises(tostatic.FileFormatError, match="max_bytes"):
        tostatic.load(VERSION_1, max_bytes=1000)


@pytest.mark.parametrize("name", ["builtins.eval", "builtins.open", "numpy.save", "os.getpid"])
def test_only_allowed_functions_can_be_named(tmp_path, name):
    document = json.loads(TEXT)
    first(document, "host")["call"]["call"] = name
    with pytest.raises(tostatic.FileFormatError, match="not an allowed function"):
        tostatic.load(written(tmp_path / "f.tsp", document))


@pytest.mark.parametrize(("op", "key"), [("map", "op"), ("map", "function"), ("scan", "function")])
def test_only_known_ops_can_be_named(tmp_path, op, key):
    document = json.loads(TEXT)
    first(document, op)[key] = "mystery"
    with pytest.raises(tostatic.FileFormatError, match="mystery"):
        tostatic.load(written(tmp_path / "f.tsp", document))


def test_no_text_of_a_file_reaches_the_c_source(tmp_path):
    from tostatic.runtime.cpu.build import c_source

    text = TEXT.replace("everything", "marker").replace("test_saved.py", "marker")
    loaded = tostatic.load(written(tmp_path / "f.tsp", json.loads(text)))
    assert "marker" not in c_source(loaded.program(*arguments()))


def test_without_its_checks_a_program_is_checked_all_the_same(tmp_path, backend):
    document = json.loads(TEXT)
    for tree, key in [*entries(document)]:
        if key == "nodes":
            tree[key] = [node for node in tree[key] if node["op"] not in ("check", "guard")]
    loaded = tostatic.load(written(tmp_path / "f.tsp", document), backend=backend)
    u, (sensors, gains), options = arguments()
    with pytest.raises(ValueError, match="damaged: an index is out of range"):
        loaded(u, (sensors + 10**9, gains), options)


class Trespass(BaseException):
    """An op has been given what would take compiled code outside an array."""


def is_sound(op, given):
    """The ops' preconditions, on the real arrays."""
    arrays = [each for each in given if isinstance(each, np.ndarray)]
    match op, given:
        case ((ops.Map() | ops.SetValue()), _):
            return len({array.shape for array in arrays}) <= 1
        case ((ops.Empty() | ops.Iota()), _):
            return all(length >= 0 for length in given)
        case ops.Reshape(), (base, *shape):
            return min(shape, default=0) >= 0 and np.prod(shape, dtype=object) == base.size
        case ops.ArgReduce(), (array,):
            return array.shape[-1] > 0
        case ((ops.ListGet() | ops.ListSet() | ops.ListPop()), (items, index, *_)):
            return 0 <= index < len(items)
        case ((ops.GetElement() | ops.Gather()), (array, *at)) | (
            (ops.SetElement() | ops.IndexPut()),
            (array, _, *at),
        ):
            inside = all(np.all((i >= 0) & (i < n)) for i, n in zip(at, array.shape))
            return inside and len({np.shape(i) for i in at}) <= 1
        case ops.View(), (base, *window):
            shape, steps, starts = op.window(window)
            ends = [[start, start] for start in starts]
            for (axis, to), step in zip(op.links, steps):
                ends[to][step > 0] += step * (shape[axis] - 1)
            inside = all(0 <= low and high < n for (low, high), n in zip(ends, base.shape))
            return min(shape, default=0) >= 0 and (inside or 0 in shape)
    return True


def mutant(seed):
    rng, document = random.Random(seed), json.loads(TEXT)
    everywhere = [*entries(document)]
    operands = [
        entry for tree, key in everywhere if key == "operands" for entry in entries(tree[key])
    ]
    for tree, key in rng.choices(operands if seed % 3 else everywhere, k=rng.choice([1, 1, 2])):
        if type(tree[key]) is int:
            near = [tree[key] + change for change in (-3, -1, 1, 2, 9)]
            tree[key] = rng.choice([*near, *near, -tree[key], 2**62, -(2**63), 2**63 - 1])
        else:
            donor, other = rng.choice([p for p in everywhere if p[1] == key])
            tree[key] = json.loads(json.dumps(donor[other]))
    return document


def test_mutants_are_refused_or_keep_every_precondition(tmp_path, monkeypatch, seeds=range(60)):
    step, steps, outcomes = Run.step, [0], []

    def watched(run, node):
        steps[0] += 1
        if steps[0] > 3000:
            raise TimeoutError
        if not is_sound(node.op, [run.get(operand) for operand in node.operands]):
            raise Trespass(len(outcomes), node.op)
        step(run, node)

    monkeypatch.setattr(Run, "step", watched)
    for seed in seeds:
        steps[0] = 0
        try:
            loaded = tostatic.load(written(tmp_path / "f.tsp", mutant(seed)), backend="reference")
        except tostatic.FileFormatError:
            outcomes.append("refused")
            continue
        with contextlib.suppress(Exception):
            loaded(*arguments())
        outcomes.append("ran" if steps[0] else "idle")
    assert min(map(outcomes.count, ["refused", "ran"])) > len(outcomes) / 5
