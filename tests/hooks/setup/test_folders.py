"""A folder holds what the values say, and no file that set-up did not write is lost."""

import hashlib
import json
import os
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hooks.common.errors import HookError
from hooks.common.files import write_json
from tests.hooks.setup.stages import contents, end, set_up, tar_of

VERSIONS = {
    "v1": {"shard-0": b"old", "shard-1": b"old", "extra/shard-2": b"old"},
    "v2": {"shard-0": b"new", "shard-1": b"new", "shard-9": b"new"},
    "labels": {"labels": b"cat"},
}
V1, V2, LABELS = VERSIONS.values()


@pytest.fixture(autouse=True)
def versions(bucket):
    bucket.objects = {f"{key}/{name}": data for key, files in VERSIONS.items() for name, data in files.items()}


def use(root, *versions, **options):
    return set_up(root, *(f"gs://data/{version}" for version in versions), **options)


def write(path, content, when=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    if when:
        os.utime(path, (when, when))


def as_in_1_0_1(root, *versions, release="train", folder="to", query=""):
    """What those charts left after fetching each in turn."""
    for version in versions:
        when = time.time() - 1000 + 10 * len(list(root.glob(".setup/*.json")))
        url, files = f"gs://data/{version}", VERSIONS[version]
        for name, content in files.items():
            write(root / folder / name, content, when)
        name = hashlib.sha256(json.dumps([url + query, folder, "", False]).encode()).hexdigest()[:24]
        record = {"format_version": 1, "url": url, "files": {name: len(data) for name, data in files.items()}}
        write(root / f".setup/{name}.json", json.dumps(record).encode(), when + 1)
    write_json(root / release / ".setup.json", {"format_version": 1, "launch": "old", "pins": {}, "ready": True})


def test_a_change_and_a_rollback_each_leave_just_their_version(tmp_path):
    assert [use(tmp_path, version) for version in ("v1", "v2", "v1")] == [V1, V2, V1]
    use(tmp_path, "v2")
    assert not (tmp_path / "to/extra").exists()
    assert not (tmp_path / ".setup/kept").exists()


def test_a_version_that_cannot_be_fetched_leaves_the_last_one_whole(bucket, tmp_path):
    use(tmp_path, "v1")
    with pytest.raises(HookError):
        use(tmp_path, "v3")
    assert use(tmp_path, "v1") == V1
    assert bucket.reads.total() == len(V1)


def test_fetching_again_drops_what_the_source_has_dropped(bucket, tmp_path):
    use(tmp_path, "v1")
    del bucket.objects["v1/shard-1"]
    (tmp_path / "to/shard-0").unlink()
    assert use(tmp_path, "v1", release="train/next").keys() == V1.keys() - {"shard-1"}


@pytest.mark.parametrize("earlier", [use, as_in_1_0_1])
def test_what_a_program_wrote_is_never_deleted(tmp_path, earlier):
    earlier(tmp_path, "v1")
    own = {"extra/cache": b"mine", "extra/shard-2": b"own", "shard-1": b"too", "shard-9": b"also"}
    for name, content in own.items():
        write(tmp_path / "to" / name, content, time.time() + 5)
    assert use(tmp_path, "v2") == {**own, **V2}
    (kept,) = tmp_path.glob(".setup/kept/*/to")
    assert contents(kept) == {"shard-1": b"too", "shard-9": b"also"}


def test_a_users_file_stays_theirs_though_a_download_has_the_same(tmp_path):
    write(tmp_path / "to/shard-9", b"new")
    use(tmp_path, "v2")
    assert use(tmp_path, "v1") == {**V1, "shard-9": b"new"}


def test_a_download_that_leaves_the_values_leaves_a_folder_that_they_still_name(bucket, tmp_path):
    elsewhere = {"url": "gs://data/v2", "path": str(tmp_path / "other")}
    assert set_up(tmp_path, "gs://data/v1", "gs://data/labels", elsewhere) == V1 | LABELS
    assert use(tmp_path, "labels") == LABELS
    assert contents(tmp_path / "other") == V2
    assert set(bucket.reads.values()) == {1}


def test_two_downloads_of_one_file_are_both_named(tmp_path):
    for _ in range(2):
        with pytest.raises(HookError, match=r"also has .*shard-") as error:
            use(tmp_path, "v1", "v2")
        assert all(f"gs://data/{version}" in str(error.value) for version in ("v1", "v2"))


def test_two_downloads_may_share_a_file_that_is_alike(bucket, tmp_path):
    bucket.objects["labels/shard-0"] = b"old"
    assert use(tmp_path, "v1", "labels") == use(tmp_path, "v1", "labels") == V1 | LABELS
    assert use(tmp_path, "labels") == {**LABELS, "shard-0": b"old"}
    assert set(bucket.reads.values()) == {1}


def test_releases_share_a_download_and_keep_each_others(bucket, tmp_path):
    use(tmp_path, "v1", release="one")
    use(tmp_path, "v1", release="two")
    assert use(tmp_path, "labels", release="one") == V1 | LABELS
    assert use(tmp_path, "labels", release="two") == LABELS
    assert set(bucket.reads.values()) == {1}


def test_a_release_takes_a_folder_over_only_from_a_run_that_has_ended(tmp_path):
    use(tmp_path, "v1", release="one")
    end(tmp_path / "one", "running")
    with pytest.raises(HookError, match=f"the run in {tmp_path}/one is using"):
        use(tmp_path, "v2", release="two")
    assert contents(tmp_path / "to") == V1
    end(tmp_path / "one", "succeeded")
    assert use(tmp_path, "v2", release="two") == V2
    end(tmp_path / "two", "stopped")
    assert use(tmp_path, "v1", release="one") == V1


def test_files_that_a_dying_pod_had_moved_in_are_still_set_ups(tmp_path):
    (tmp_path / "to/shard-9").mkdir(parents=True)
    with pytest.raises(HookError, match="Is a directory"):
        use(tmp_path, "v2")
    assert use(tmp_path, "labels") == LABELS


def test_a_run_of_1_0_1_keeps_its_download_and_its_record_is_brought_up_to_date(bucket, tmp_path):
    as_in_1_0_1(tmp_path, "v1")
    assert use(tmp_path, "v1") == V1
    assert not bucket.reads
    (record,) = (json.loads(path.read_text()) for path in tmp_path.glob(".setup/*.json"))
    assert (record["path"], record["modified"].keys()) == ("to", V1.keys())
    assert use(tmp_path, "v2") == V2
    assert not (tmp_path / ".setup/kept").exists()


@pytest.mark.parametrize(("version", "fetched"), [("v1", len(V1)), ("v2", 0)])
def test_a_download_that_1_0_1_let_another_overwrite_is_fetched_again(bucket, tmp_path, version, fetched):
    as_in_1_0_1(tmp_path, "v1", "v2")
    assert use(tmp_path, version) == use(tmp_path, version) == VERSIONS[version]
    assert bucket.reads.total() == fetched


def test_the_files_of_an_old_record_whose_folder_is_unknown_count_as_the_users(tmp_path):
    as_in_1_0_1(tmp_path, "v1", query="?signature")
    assert use(tmp_path, "v2") == V1 | V2
    assert contents(next(tmp_path.glob(".setup/kept/*/to"))) == {"shard-0": b"old", "shard-1": b"old"}


def test_old_records_of_like_files_in_other_folders_cause_no_fetch(bucket, tmp_path):
    as_in_1_0_1(tmp_path, "v1")
    as_in_1_0_1(tmp_path, "v1", "v2", folder="other")
    before = contents(tmp_path / "other")
    assert use(tmp_path, "v1") == V1
    assert contents(tmp_path / "other") == before
    assert not bucket.reads


def test_the_download_of_a_release_that_is_still_on_1_0_1_is_kept(tmp_path):
    as_in_1_0_1(tmp_path, "labels", release="old")
    use(tmp_path, "v1")
    assert use(tmp_path, "v2") == V2 | LABELS


def test_a_volume_that_was_copied_without_its_times_is_not_fetched_again(bucket, tmp_path):
    use(tmp_path, "v1")
    for name in V1:
        os.utime(tmp_path / "to" / name, (1, 1))
    assert use(tmp_path, "v1") == V1
    assert bucket.reads.total() == len(V1)


layouts = st.sampled_from(
    [[("a", b"1")], [("a", b"2")], [("a/x", b"1")], [("b/x", b"1"), ("a", "b")], [("a/x", b"2"), ("b", b"1")]]
)


@settings(max_examples=25)
@given(st.lists(layouts, min_size=2, max_size=4))
def test_after_any_changes_a_folder_is_as_if_it_were_new(origin, tmp_path_factory, history):
    def fetch(root, entries):
        origin.files[name := hashlib.sha256(repr(entries).encode()).hexdigest()] = tar_of(*entries)
        return set_up(root, {"url": f"{origin.url}/{name}", "unpack": True})

    root = tmp_path_factory.mktemp("root")
    assert [fetch(root, entries) for entries in history][-1] == fetch(tmp_path_factory.mktemp("new"), history[-1])
