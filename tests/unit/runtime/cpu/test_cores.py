"""The number of threads follows the environment, and the CPU quota of the process's cgroup."""

import os

import pytest

from tostatic.runtime.cpu import cores


@pytest.fixture(autouse=True)
def machine_with_64_cores(tmp_path, monkeypatch):
    monkeypatch.delenv("TOSTATIC_NUM_THREADS", raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(cores, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cores, "CGROUPS", tmp_path)


@pytest.mark.parametrize(
    ("text", "count"), [("3", 3), ("1,1", 1), (" 4 , 2", 4), ("0", 1), ("", 64), ("many", 64)]
)
def test_openmp_s_count_for_the_outermost_level_is_used(text, count, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", text)
    assert cores.thread_count() == count


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": f"{quota}\n", f"{folder}/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("membership", "files", "count"),
    [
        ("0::/", {"cpu.max": "200000 100000\n"}, 2),
        ("0::/", {"cpu.max": "max 100000\n"}, 64),
        ("0::/", {"cpu.max": "9900000 100000\n"}, 64),
        ("0::/", {"cpu.max": "1 0"}, 64),
        ("0::/a:b", {"a:b/cpu.max": "10000 100000\n"}, 1),
        ("0::/a/b", {"a/b/cpu.max": "800000 100000\n", "a/cpu.max": "250000 100000\n"}, 3),
        ("0::/a", {"b/cpu.max": "100000 100000\n"}, 64),
        ("4:cpu,cpuacct:/a\n0::/", version_1("cpu/a", 400000), 4),
        ("4:cpu:/the/host/s/path", version_1("cpu", 150000), 2),
        ("4:cpu:/", version_1("cpu", -1), 64),
        ("3:cpuset:/a\n4:cpu:/", version_1("cpu/a", 100000), 64),
        ("nonsense", {}, 64),
    ],
)
def test_the_lowest_quota_is_rounded_up_to_cores(membership, files, count, tmp_path, monkeypatch):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cores.thread_count() == count
    monkeypatch.setenv("TOSTATIC_NUM_THREADS", "7")
    assert cores.thread_count() == 7
