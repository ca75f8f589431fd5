"""An archive arrives whole, or the download fails and names it."""

import bz2
import gzip
import io
import lzma
import random
import subprocess
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hooks.common.errors import HookError
from tests.hooks.setup.stages import contents, set_up, tar_of, zip_of

FILES = {"a.txt": b"A" * 512, "b.txt": random.Random(0).randbytes(30_000)}
TAR = tar_of(*FILES.items(), compression="")
FIRST, SECOND = (tar_of(entry, compression="") for entry in FILES.items())
PACKERS = {"gz": lambda data: gzip.compress(data, mtime=0), "bz2": bz2.compress, "xz": lzma.compress}


def unpack(web, root, content, **options):
    web.files = {"x.pack": content}
    return set_up(root, {"url": f"{web.url}/x.pack", "unpack": True}, **options)


def flip(data, index):
    changed = bytearray(data)
    changed[index] ^= 1
    return bytes(changed)


DAMAGED = {
    "a flipped bit in gz": gzip.compress(TAR, 0).replace(b"AAAA", b"AAAC", 1),
    "a flipped bit in a later member": gzip.compress(TAR[:512]) + flip(gzip.compress(TAR[512:], 0), 99),
    "a flipped bit in a header": flip(TAR, 1025),
    "a header of zeros": TAR[:1024] + bytes(512) + TAR[1536:],
    "a hole": TAR[:1024] + bytes(1024) + TAR[2048:].rstrip(b"\0").ljust(29_696, b"\0") + FIRST,
    "cut between entries": TAR[:1024],
    "cut in a header": TAR[:1100],
    "cut between members": gzip.compress(TAR[:1024]),
    "no archive, but zeros first": bytes(2048) + b"\x01\x02",
    **{f"{name} without its end": pack(TAR)[:-4] for name, pack in PACKERS.items()},
    **{f"{name} with a wrong end": flip(pack(TAR), -5) for name, pack in PACKERS.items()},
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_archive_is_named_and_none_of_it_is_kept(web, tmp_path, damage):
    with pytest.raises(HookError, match=r"x\.pack cannot be unpacked"):
        unpack(web, tmp_path, DAMAGED[damage])
    assert contents(tmp_path / "to") == {}


PACKED = [zip_of(*FILES.items()), *(pack(TAR) for pack in PACKERS.values())]


@given(st.sampled_from(range(len(PACKED))), st.floats(0, 0.999), st.booleans())
def test_no_cut_or_flipped_bit_gives_wrong_data(origin, tmp_path_factory, form, where, cut):
    archive = PACKED[form]
    index = int(where * len(archive))
    try:
        found = unpack(origin, tmp_path_factory.mktemp("root"), archive[:index] if cut else flip(archive, index))
    except HookError as error:
        assert "x.pack cannot be unpacked" in str(error)
    else:
        assert found == FILES


WHOLE = {
    "plain": TAR,
    "lzma": lzma.compress(TAR, lzma.FORMAT_ALONE),
    "one block as its end": TAR[:32_256],
    "a signature after it": TAR + b"signed" * 200,
    "joined": FIRST + SECOND,
    "a zip after a script": b"#!/bin/sh\n" + zip_of(*FILES.items()),
    **{f"{name} in two members": pack(TAR[:700]) + pack(TAR[700:]) for name, pack in PACKERS.items()},
    **{f"{name} joined": pack(FIRST) + pack(SECOND) for name, pack in PACKERS.items()},
    **{
        f"{name} and {tail[:4]}": pack(TAR) + tail
        for name, pack in PACKERS.items()
        for tail in (b"\n", bytes(4), bytes(512), b"junk" * 99)
    },
}


@pytest.mark.parametrize("form", WHOLE)
def test_a_whole_archive_gives_all_of_its_files(web, tmp_path, form):
    assert unpack(web, tmp_path, WHOLE[form]) == FILES


@pytest.mark.parametrize("form", ["gnu", "posix"])
def test_sparse_files_hard_links_and_long_names_arrive_as_tar_packed_them(web, tmp_path, form):
    (source := tmp_path / "source").mkdir()
    with (source / "sparse").open("wb") as file:
        file.seek(300_000)
        file.write(b"end")
    (source / ("long" * 50)).hardlink_to(source / "sparse")
    archive = subprocess.check_output(["tar", "-czS", f"--format={form}", "-C", source, "."])
    assert unpack(web, tmp_path, archive) == contents(source)


def test_a_hard_link_reads_nothing_outside_its_archive(web, tmp_path):
    (tmp_path / "secret").write_text("hush")
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as tar:
        entry = tarfile.TarInfo("copy")
        entry.type, entry.linkname = tarfile.LNKTYPE, str(tmp_path / "secret")
        tar.addfile(entry)
    with pytest.raises(HookError, match=r"x\.pack"):
        unpack(web, tmp_path, buffer.getvalue())


HALVES = [("a", bytes(2**21)), ("b", bytes(2**21))]


@pytest.mark.parametrize(
    "archive", [zip_of(*HALVES), tar_of(*HALVES, compression=""), tar_of(("a", bytes(2**22)))], ids=["zip", "tar", "gz"]
)
def test_an_archive_that_declares_too_much_is_refused_before_it_is_written(web, tmp_path, archive):
    with pytest.raises(HookError, match=r"more than setup.maxUnpackedSize \(3Mi\)"):
        unpack(web, tmp_path, archive, max_unpacked_size="3Mi")
    assert not list(tmp_path.glob(".setup/*/unpacked/*/*"))


def test_endless_padding_is_refused(web, tmp_path):
    with pytest.raises(HookError, match="64 MiB follow its last entry"):
        unpack(web, tmp_path, gzip.compress(TAR) + gzip.compress(bytes(2**20)) * 2000)


def unpack_prefix(bucket, root, objects):
    bucket.objects = {f"set/{name}": content for name, content in objects.items()}
    return set_up(root, {"url": "gs://data/set/", "unpack": True})


NO_ARCHIVES = {
    "silence.raw": bytes(2048) + b"\x01\x02",
    "zeros.bin": bytes(10240),
    "weights.npz": zip_of(("kernel.npy", b"1")),
    "model.keras": zip_of(("config.json", b"1")),
    "model.pth.tar": zip_of(("data.pkl", b"1")),
    "table.csv.gz": gzip.compress(b"a,b"),
}


@pytest.mark.parametrize("name", ["texts.tar", "part-0", "texts.data"])
def test_under_a_prefix_only_archives_are_unpacked(bucket, tmp_path, name):
    objects = {name: TAR, "more/images.ZIP": zip_of(("c", b"1")), "part-1": zip_of(("d", b"2")), **NO_ARCHIVES}
    assert unpack_prefix(bucket, tmp_path, objects) == {**FILES, "more/c": b"1", "d": b"2", **NO_ARCHIVES}


def test_a_prefix_of_one_object_follows_the_same_rule(bucket, tmp_path):
    objects = {"weights.npz": NO_ARCHIVES["weights.npz"]}
    assert unpack_prefix(bucket, tmp_path, objects) == objects


@pytest.mark.parametrize(
    ("name", "content"), [("x.zip", PACKED[0][:999]), ("x.tar.gz", PACKED[1][:9])], ids=["zip", "gz"]
)
def test_under_a_prefix_a_cut_archive_does_not_pass_for_another_file(bucket, tmp_path, name, content):
    with pytest.raises(HookError, match=f"{name} cannot be unpacked"):
        unpack_prefix(bucket, tmp_path, {name: content, "README": b"1"})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("test.tar", tar_of(("labels.txt", b"test!"))),
        ("test.zip", zip_of(("labels.txt/a", b"test"))),
        ("labels.txt", b"plain"),
    ],
    ids=["archive", "folder", "object"],
)
def test_two_sources_of_one_file_are_both_named(bucket, tmp_path, name, content):
    with pytest.raises(HookError) as error:
        unpack_prefix(bucket, tmp_path, {"train.tar": tar_of(("labels.txt", b"train")), name: content})
    assert "train.tar" in str(error.value)
    assert name in str(error.value)
    assert contents(tmp_path / "to") == {}


def test_archives_may_share_folders_and_files_that_are_alike(bucket, tmp_path):
    objects = {f"{name}.tgz": tar_of(("set/LICENSE", b"free"), (f"set/{name}", b"1")) for name in "ab"}
    assert unpack_prefix(bucket, tmp_path, objects) == {"set/LICENSE": b"free", "set/a": b"1", "set/b": b"1"}
