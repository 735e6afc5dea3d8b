"""The limits of containers and schedulers, as made-up cgroups give them."""

import mmap

import numpy as np
import pytest
from running import assert_same_run, checkpoints, no_picture, summary  # noqa: F401
from test_run_failures import GROWING

import amr
from amr.storage import read_frame
from amr.support import cores, host

pytestmark = pytest.mark.usefixtures("no_picture")
MB = 10**6


def version_2(limit, used, cached=0, name="memory.max"):
    stat = f"anon 1\nfile {9 * cached}\nactive_file {cached * MB // 2}\ninactive_file {cached * MB // 2}\nshmem {MB}"
    return {name: limit if limit == "max" else int(limit * MB), "memory.current": used * MB, "memory.stat": stat}


def version_1(limit, used, cached=0):
    stat = f"inactive_file 1\ntotal_active_file {cached * MB // 2}\ntotal_inactive_file {cached * MB // 2}"
    return {"memory.limit_in_bytes": limit * MB, "memory.usage_in_bytes": used * MB, "memory.stat": stat}


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    def make(membership, groups):
        monkeypatch.setattr(cores, "MEMBERSHIP", tmp_path / "membership")
        monkeypatch.setattr(cores, "GROUPS", tmp_path / "groups")
        cores.MEMBERSHIP.write_text(membership)
        for group, files in groups.items():
            (cores.GROUPS / group).mkdir(parents=True, exist_ok=True)
            for name, value in files.items():
                (cores.GROUPS / group / name).write_text(f"{value}\n")

    return make


@pytest.mark.parametrize(
    ("membership", "groups"),
    [
        ("0::/", {".": version_2(100, 70)}),
        ("0::/", {".": version_2(100, 100, cached=30)}),
        ("0::/job", {"job": version_2("max", 70) | version_2(100, 70, name="memory.high")}),
        ("0::/job/step/task", {"job": version_2(100, 70), "job/step/task": version_2("max", 5), "x": version_2(1, 1)}),
        ("0::/job/step", {"job": version_2(200, 70), "job/step": version_2(100, 70)}),
        ("4:memory:/job/step\n0::/", {"memory/job": version_1(100, 90, 20), "memory/job/step": version_1(2**43, 5)}),
        ("5:cpu:/x\n4:memory:/docker/unseen", {"memory": version_1(100, 70), "memory/x": version_1(1, 1)}),
    ],
)
def test_the_tightest_group_bounds_the_memory_and_its_page_cache_is_free(cgroups, membership, groups):
    cgroups(membership, groups)
    assert host.free_memory() == (30 * MB, "the 100 MB that this job or container may use")


def test_without_a_limit_the_hosts_memory_is_the_bound(cgroups):
    cgroups("0::/job", {"job": version_2("max", 70)})
    assert host.free_memory()[1] == "the host's free memory"


@pytest.mark.parametrize(
    ("membership", "groups"),
    [
        ("0::/job/step", {"job": {"cpu.max": "300000 100000"}, "job/step": {"cpu.max": "max 100000"}}),
        ("3:cpu,cpuacct:/job", {"cpu/job": {"cpu.cfs_quota_us": 350000, "cpu.cfs_period_us": 100000}}),
    ],
)
def test_the_quota_of_any_group_bounds_the_cores(cgroups, monkeypatch, membership, groups):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64))
    cgroups(membership, groups)
    assert cores.usable_cores() == 3


def test_only_the_used_pages_of_an_array_count_as_taken():
    array = np.frombuffer(mmap.mmap(-1, 100 * mmap.PAGESIZE, mmap.MAP_PRIVATE), "u1")
    array[: 10 * mmap.PAGESIZE] = 1
    assert host.resident_bytes(array) == 10 * mmap.PAGESIZE


def test_at_a_jobs_memory_limit_the_run_stops_with_a_usable_checkpoint(make_case, cgroups, tmp_path):
    unbroken = amr.run(make_case(GROWING), tmp_path / "unbroken").output
    cgroups("0::/job", {"job": version_2(100.2, 100)})
    with pytest.raises(
        amr.RunError, match=r"(?s)100 MB that this job .*last good state is in .* more memory on the host"
    ):
        amr.run(make_case(GROWING), tmp_path / "run")
    assert read_frame(checkpoints(tmp_path / "run")[-1]).step == summary(tmp_path / "run")["steps"] > 0
    cgroups("0::/job", {"job": version_2("max", 100)})
    amr.run(make_case(GROWING), tmp_path / "run", resume=True)
    assert_same_run(tmp_path / "run", unbroken)
