"""Compiled functions, their gradients and loaded programs, in threads, processes and Dask."""

import multiprocessing
import os
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import tostatic
from tostatic.runtime import cache
from tostatic.runtime.cpu.cores import thread_count

X = np.linspace(0, 1, 400_000)  # Large enough for the thread pool.


def energy(x):
    return (x * x).sum()


@tostatic.to_static
def decorated(x):
    return energy(x) + 1


class Scaled:
    def __init__(self, factor):
        self.factor = factor

    @tostatic.to_static
    def energy(self, x):
        return self.factor * energy(x)


@pytest.fixture(scope="module")
def functions(tmp_path_factory):
    """Each kind of compiled function, with what it gives for X."""
    path = tmp_path_factory.mktemp("saved") / "energy.tsp"
    tostatic.save(energy, path, X)
    loaded = tostatic.load(path)
    return [
        (decorated, energy(X) + 1),
        (tostatic.to_static(energy), energy(X)),
        (Scaled(3.0).energy, 3 * energy(X)),
        (tostatic.grad(energy), 2 * X),
        (tostatic.grad(decorated), 2 * X),
        (loaded, energy(X)),
        (tostatic.grad(loaded), 2 * X),
    ]


def assert_all_run(pool, functions):
    futures = [pool.submit(function, X) for function, _ in functions for _ in range(2)]
    for k, future in enumerate(futures):
        np.testing.assert_allclose(future.result(timeout=120), functions[k // 2][1])


def test_in_threads(functions):
    with ThreadPoolExecutor(4) as pool:
        assert_all_run(pool, functions)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_in_processes_after_the_parent_has_used_its_threads(functions, method):
    decorated(X)
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
        assert_all_run(pool, functions)


@pytest.mark.parametrize("wrap", [tostatic.to_static, tostatic.grad])
def test_a_function_that_is_unpickled_again_and_again_is_recorded_once(wrap):
    sent = pickle.dumps(wrap(energy))
    first = pickle.loads(sent)
    first(X)
    count = first.stats.recordings
    pickle.loads(sent)(X)
    assert pickle.loads(sent).stats.recordings == count > 0


def test_misaligned_arrays_as_workers_receive_them_are_compiled():
    x = np.frombuffer(bytearray(81), offset=1)
    x[:] = np.arange(10)
    dot, y = tostatic.to_static(lambda a, b: (a * b).sum(), full_graph=True), x.copy()
    assert [dot(x, y), dot(y, x), dot(y, y), dot.stats.recordings] == [285, 285, 285, 1]
    np.testing.assert_array_equal(tostatic.grad(energy)(x), 2 * x)
    tostatic.to_static(lambda x: x[1:], full_graph=True)(x)[0] = 7
    tostatic.to_static(lambda x: x[2:].fill(1), full_graph=True)(x)
    assert x.tolist() == [0, 7, *[1] * 8]


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, distributed.Client(cluster) as connected:
        yield connected


def test_on_a_dask_cluster(client, functions):
    assert_all_run(client, functions)


def test_a_function_that_no_worker_can_import_brings_its_source(client):
    def square(x):
        return x * x

    def local(x):
        return square(x).sum()

    compiled = tostatic.to_static(local, full_graph=True)
    assert_all_run(client, [(compiled, energy(X)), (tostatic.grad(local), 2 * X)])


def test_dask_workers_are_processes_that_take_one_core_and_share_the_cache(client):
    found = client.run(lambda: (os.getpid(), thread_count(), cache.folder())).values()
    assert len({os.getpid(), *(pid for pid, _, _ in found)}) == 3
    assert {(threads, folder) for _, threads, folder in found} == {(1, cache.folder())}


def test_the_shots_summed_on_the_cluster_give_the_local_gradient(client):
    pytest.importorskip("scipy")
    import dask_shots
    import waveform_inversion as local

    truth, start = local.models()
    pulse, sources, receivers = local.survey()
    silence = np.zeros((local.STEPS, len(receivers)))
    record = tostatic.to_static(local.residual)
    shots = [(s, receivers, record(truth, pulse, s, receivers, silence)) for s in sources]
    one_shot = tostatic.value_and_grad(local.misfit)
    expected = dask_shots.total([one_shot(start.ravel(), pulse, *shot) for shot in shots])
    value, gradient = dask_shots.objective_on(client, truth)(start.ravel())
    assert value == pytest.approx(expected[0]) and value > 0
    np.testing.assert_allclose(gradient, expected[1], atol=1e-9 * np.abs(gradient).max())


def test_map_overlap_equals_numpy_on_the_whole_array(client):
    import dask_overlap

    field = np.random.default_rng(0).random((70, 90))
    found = dask_overlap.blockwise(field, chunk=32).compute()
    np.testing.assert_array_equal(found, dask_overlap.diffuse(field))
