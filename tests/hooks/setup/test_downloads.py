import hashlib
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hooks.common.errors import HookError
from hooks.common.limits import Folder, parse_size
from hooks.common.retry import without_secrets
from hooks.setup.download.sources import CHUNK_BYTES
from tests.hooks.setup.stages import contents, set_up, tar_of, zip_of

CONTENT = bytes(range(256)) * 100


@pytest.fixture
def web(web):
    web.files = {"a file.bin": CONTENT}
    return web


@pytest.fixture
def bucket(bucket):
    names = ["set/a b.txt", "set/é%20#.txt", "set/deep/c.txt", "set/deep/d.txt", "settings.txt"]
    bucket.objects = {**{name: name.encode() for name in names}, "set/": b"", "set/deep/": b""}
    return bucket


def download(root, url, space="", **options):
    """To `root` as a scratch drive."""
    return set_up(root, {"url": url, **options}, shared="", scratch=str(root), scratch_size=space)


def test_a_finished_download_is_skipped_until_it_is_damaged(web, tmp_path):
    url = f"{web.url}/a file.bin"
    assert set_up(tmp_path, url) == set_up(tmp_path, url) == {"a file.bin": CONTENT}
    assert web.hits.total() == 1
    (tmp_path / "to/a file.bin").write_bytes(b"")
    assert set_up(tmp_path, url) == {"a file.bin": CONTENT}


@pytest.mark.parametrize("size", [0, CHUNK_BYTES, 5 * CHUNK_BYTES + 1])
def test_a_file_of_any_number_of_chunks_arrives_whole_after_a_cut(web, tmp_path, size):
    web.files, web.faults = {"x": random.Random(size).randbytes(size)}, {"x": ["cut"]}
    assert download(tmp_path, f"{web.url}/x") == web.files


def test_passing_faults_are_retried_and_do_not_use_up_the_space(web, tmp_path):
    web.faults["a file.bin"] = [503, "cut", 429]
    checksum = hashlib.sha256(CONTENT).hexdigest().upper()
    assert download(tmp_path, f"{web.url}/a file.bin", "26Ki", sha256=checksum) == {"a file.bin": CONTENT}


@pytest.mark.parametrize(
    ("faults", "options", "message"),
    [
        ([404], {}, "answers 404"),
        (["page"], {}, "a web page"),
        ([], {"sha256": "0" * 64}, "its sha256 is"),
        ([], {"space": "1Ki"}, "more than setup.scratch.size"),
        ([], {"unpack": True}, "a file.bin cannot be unpacked"),
    ],
)
def test_a_failed_download_names_the_cause_and_never_counts_as_finished(web, tmp_path, faults, options, message):
    web.faults["a file.bin"] = list(faults)
    with pytest.raises(HookError, match=message):
        download(tmp_path, f"{web.url}/a file.bin", **options)
    assert web.hits.total() == max(len(faults), 1)
    assert contents(tmp_path / "to") == {}
    assert download(tmp_path, f"{web.url}/a file.bin") == {"a file.bin": CONTENT}


def test_the_query_of_a_signed_url_reaches_no_log_or_record(web, tmp_path, capsys):
    with pytest.raises(HookError) as error:
        download(tmp_path, "http://127.0.0.1:1/x?signature=hush")
    download(tmp_path, f"{web.url}/a file.bin?signature=hush")
    records = "".join(path.read_text() for path in tmp_path.glob(".setup/*.json"))
    assert "hush" not in f"{error.value}{capsys.readouterr()}{records}"


@pytest.mark.parametrize("pack", [tar_of, zip_of])
def test_an_archive_is_unpacked_within_a_size(web, tmp_path, pack):
    web.files = {"small": pack(("./a/b c.txt", b"1")), "bomb": pack(("zeros", bytes(2**21)))}
    assert download(tmp_path, f"{web.url}/small", unpack=True) == {"a/b c.txt": b"1"}
    with pytest.raises(HookError, match=r"more than setup.maxUnpackedSize \(1Mi\)"):
        download(tmp_path, f"{web.url}/bomb", unpack=True)


def test_a_link_within_an_archive_is_kept(web, tmp_path):
    web.files = {"x": tar_of(("v1/a", b"1"), ("latest", "v1"))}
    download(tmp_path, f"{web.url}/x", unpack=True)
    assert (tmp_path / "to/latest/a").read_bytes() == b"1"


@pytest.mark.parametrize(
    "archive",
    [
        zip_of(("../out", b"1")),
        tar_of(("a/../../out", b"1")),
        tar_of(("up", ".."), ("up/out", b"1")),
        tar_of(("up", "../..")),
        tar_of(("a/x", b"1"), ("up", "a"), ("up/y", b"1"), ("up", ".."), ("up/out", b"1"), ("up", "a")),
    ],
    ids=["zip", "tar", "through a link", "a link", "through a link that was safe before"],
)
def test_an_entry_that_would_leave_its_folder_is_refused(web, tmp_path, archive):
    web.files = {"x": archive}
    with pytest.raises(HookError, match="its folder"):
        download(tmp_path, f"{web.url}/x", unpack=True)
    assert not list(tmp_path.rglob("out"))


@pytest.mark.parametrize("links", [{"a": "a"}, {"a": "b", "b": "a"}, {"a": "..", "b": "../.."}])
def test_links_that_lead_nowhere_in_their_folder_are_named_and_not_left_behind(web, tmp_path, links):
    web.files = {"x": tar_of(*links.items())}
    with pytest.raises(HookError, match="the link 'a' points out of its folder, or back at itself"):
        download(tmp_path, f"{web.url}/x", unpack=True)
    assert not list((tmp_path / "to").iterdir())


def test_a_folder_that_is_reached_through_a_link_cannot_be_led_away_by_its_own_entries(tmp_path):
    root, outside = tmp_path / "root", tmp_path / "outside"
    root.mkdir()
    outside.mkdir()
    (root / "to").symlink_to(".")
    folder = Folder(root / "to")
    (link := folder.make_way("to")).unlink()
    link.symlink_to(outside)
    assert folder.make_way("file") == root / "file"
    with pytest.raises(HookError, match="through a link"):
        folder.make_way("to/file")


paths = st.lists(st.sampled_from(["a", "b", ".", ".."]), min_size=1, max_size=3).map("/".join)


@given(st.lists(st.lists(st.tuples(paths, st.just(b"x") | paths), min_size=1, max_size=4), min_size=1, max_size=2))
def test_no_archives_write_outside_their_folder(origin, tmp_path_factory, archives):
    outer = tmp_path_factory.mktemp("outer")
    root = outer / "one/two/three/root"
    root.mkdir(parents=True)
    for index, entries in enumerate(archives):
        origin.files = {str(index): tar_of(*entries)}
        try:
            download(root, f"{origin.url}/{index}", unpack=True)
        except HookError:
            break
    written = [path for path in outer.rglob("*") if path.name in ("a", "b")]
    assert all(path.is_relative_to(root / "to") or path.is_relative_to(root / ".setup") for path in written)


@pytest.mark.parametrize("url", ["gs://data/set", "gs://data/set/"])
def test_a_prefix_gives_everything_under_it_and_nothing_beside_it(bucket, tmp_path, url):
    names = ["a b.txt", "é%20#.txt", "deep/c.txt", "deep/d.txt"]
    assert download(tmp_path, url) == {name: f"set/{name}".encode() for name in names}


def test_an_interrupted_prefix_keeps_the_objects_that_have_not_changed(bucket, tmp_path):
    (tmp_path / "to").write_text("in the way")
    with pytest.raises(HookError, match="Errno"):
        download(tmp_path, "gs://data/set")
    (tmp_path / "to").unlink()
    bucket.objects["set/deep/c.txt"] = b"new"
    assert download(tmp_path, "gs://data/set")["deep/c.txt"] == b"new"
    assert (bucket.reads["set/deep/c.txt"], bucket.reads["set/deep/d.txt"]) == (2, 1)


def test_an_object_that_a_power_loss_cut_short_is_fetched_again(bucket, tmp_path):
    (tmp_path / "to").write_text("in the way")
    with pytest.raises(HookError, match="Errno"):
        download(tmp_path, "gs://data/settings.txt")
    (tmp_path / "to").unlink()
    (staged,) = tmp_path.glob(".setup/*/objects/*")
    staged.write_bytes(b"")
    assert download(tmp_path, "gs://data/settings.txt") == {"settings.txt": b"settings.txt"}


@pytest.mark.parametrize(
    ("url", "options", "message"),
    [
        ("gs://data/nothing", {}, "no such object"),
        ("gs://other/set/", {}, "NoSuchBucket"),
        ("gs://data/settings.txt", {"anonymous": True}, "403"),
        ("gs://data/set", {"sha256": "0" * 64}, "for one object"),
    ],
)
def test_a_bucket_that_cannot_be_read_says_why_at_once(bucket, tmp_path, capsys, url, options, message):
    with pytest.raises(HookError, match=message):
        download(tmp_path, url, **options)
    assert "trying again" not in capsys.readouterr().out


@pytest.mark.parametrize(("text", "size"), [("1Ki", 1024), ("1k", 1000), ("1.5G", 1.5e9), ("2Ti", 2**41)])
def test_sizes_are_read_as_kubernetes_reads_them(text, size):
    assert parse_size(text) == size


@given(st.text(st.characters(min_codepoint=33, max_codepoint=126)), st.sampled_from(["?", "%3F"]))
def test_no_query_hides_a_signature_from_being_cut_out_of_a_message(query, mark):
    assert "hush" not in without_secrets(f"no answer (https://me:hush@a.example/x{mark}{query}&sig=hush) in time")
