import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from qcore.kernels import cache, read_cache, write_cache

KEY, OTHER_KEY = 32 * "a" + ".native", 32 * "b" + ".native"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs file modes")


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:40] + b"?" + data[41:]]
)
def test_a_damaged_file_is_not_read_and_can_be_replaced(cache_directory, damage):
    write_cache(KEY, b"code" * 9)
    (cache_directory / KEY).write_bytes(damage((cache_directory / KEY).read_bytes()))
    assert read_cache(KEY) is None
    write_cache(KEY, b"code")
    assert read_cache(KEY) == b"code"


def test_renamed_entry_is_a_cache_miss(cache_directory):
    write_cache(KEY, b"code")
    (cache_directory / KEY).rename(cache_directory / OTHER_KEY)
    assert read_cache(OTHER_KEY) is None


def test_a_cache_that_cannot_be_written_raises_nothing(cache_directory):
    cache_directory.write_text("a file in the way")
    write_cache(KEY, b"code")
    assert read_cache(KEY) is None


@posix_only
@pytest.mark.parametrize("name", ["", KEY])
@pytest.mark.parametrize("mode", [0o775, 0o757, 0o1777])
def test_nothing_is_read_where_others_can_write(cache_directory, name, mode):
    write_cache(KEY, b"code")
    (cache_directory / name).chmod(mode)
    assert read_cache(KEY) is None


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid(), reason="only root can give a file away")
@pytest.mark.parametrize("name", ["", KEY])
def test_nothing_of_another_users_is_read(cache_directory, name):
    write_cache(KEY, b"code")
    os.chown(cache_directory / name, 54321, -1)
    assert read_cache(KEY) is None


@posix_only
def test_it_works_under_a_generous_umask_and_others_may_read_it(cache_directory):
    previous_umask = os.umask(0)
    try:
        write_cache(KEY, b"code")
    finally:
        os.umask(previous_umask)
    assert read_cache(KEY) == b"code"
    assert (cache_directory / KEY).stat().st_mode & 0o777 == 0o644


def test_concurrent_writes_are_atomic(cache_directory):
    versions = [bytes([number]) * 100_000 for number in range(40)]
    write_cache(KEY, versions[0])

    def write_and_read(data):
        write_cache(KEY, data)
        return read_cache(KEY)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, versions)) <= set(versions)
    assert [file.name for file in cache_directory.iterdir()] == [KEY]


def test_eviction_removes_only_the_oldest_cache_entries(cache_directory, monkeypatch):
    write_cache(KEY, b"old")
    (cache_directory / "notes.txt").write_text("mine")
    for file in cache_directory.iterdir():
        os.utime(file, (0, 0))
    monkeypatch.setattr(cache, "MAX_BYTES", 60)
    write_cache(OTHER_KEY, b"new")
    assert {file.name for file in cache_directory.iterdir()} == {OTHER_KEY, "notes.txt"}
