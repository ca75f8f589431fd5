"""Volumes, Cloud Storage against a stand-in, and the S3 mirror with the real rclone against a real server."""

import io
import json
import os
import shutil
import subprocess
import sys
from urllib.parse import parse_qs

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat
from google.auth import jwt
from hypothesis import given
from hypothesis import strategies as st

from hooks import xplane
from hooks.viewer.bucket import Bucket
from hooks.viewer.catalog import Catalog
from hooks.viewer.folder import Folder
from tools.kube import wait_for
from tools.paths import CHARTS, ROOT
from tools.profiles import profile, write_session
from tools.standins.gcs import OBJECT_USER, OBJECT_VIEWER, Gcs
from tools.standins.metadata import ACCESS_TOKEN_PREFIX, Metadata, sign
from tools.standins.s3 import KEY, POWERLESS_KEY, s3_server
from tools.standins.web import Reply, serving

PROFILE = profile()
DAMAGED = "damaged or half-written"
AWKWARD = 'mes données "$HOME" {{x}} [1]'
MIRROR = CHARTS / "xprofiler/files/mirror.sh"


def preflight(*arguments):
    command = [sys.executable, ROOT / "hooks", "viewer.preflight", "--wait-seconds=0", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)
    return result.returncode, result.stdout + result.stderr


def test_a_real_profile_is_usable_and_one_without_events_is_not():
    assert xplane.fault_in(io.BytesIO(PROFILE)) is None
    assert xplane.fault_in(io.BytesIO(b"\x0a\x02\x1a\x00")) == "empty"  # one plane with one bare line


@given(st.integers(1, len(PROFILE) // 2))
def test_a_cut_profile_is_never_taken_for_whole(length):
    assert xplane.fault_in(io.BytesIO(PROFILE[:length])) == DAMAGED


def field(number, content):
    """A field of a protocol buffer that holds bytes, fewer than 2**14 of them."""
    high, low = divmod(len(content), 128)
    return bytes([number << 3 | 2, *([low | 128, high] if high else [low])]) + content


@given(
    planes=st.lists(st.lists(st.lists(st.binary(max_size=64), max_size=2), max_size=2), max_size=3),
    name=st.binary(max_size=64),
    ending=st.sampled_from([b"\x00", b"\x0f", b"\x0a\xff\x7f"]),  # field 0, wire type 7, a plane that is not all there
    rest=st.binary(max_size=64),
)
def test_whatever_bytes_its_fields_hold_a_profile_is_usable_just_when_it_is_whole_and_has_an_event(
    planes, name, ending, rest
):
    def named(number, children):
        return field(2, name) + b"".join(field(number, child) for child in children)

    content = named(1, (named(3, (named(4, events) for events in lines)) for lines in planes))
    has_event = any(events for lines in planes for events in lines)
    assert xplane.fault_in(io.BytesIO(content)) == (None if has_event else "empty")
    assert xplane.fault_in(io.BytesIO(content + ending + rest)) == DAMAGED


@given(st.binary(max_size=64).map(lambda content: content.translate(None, b"\x22\xa2")))  # an event starts with one
def test_any_bytes_without_an_event_are_a_fault(content):
    assert xplane.fault_in(io.BytesIO(content)) in ("empty", DAMAGED)


def test_the_tree_follows_the_logdir_and_holds_only_links(tmp_path):
    logdir, tree = tmp_path / "logdir", tmp_path / "tree"
    folder = Folder(logdir, tree)
    assert folder.scan() == []
    write_session(logdir, "top")
    write_session(logdir, f"{AWKWARD}/deep/1")
    (logdir / "events.out.tfevents.1").write_text("scalars")
    (logdir / "checkpoint").write_text("weights")
    assert {session.run for session in folder.scan()} == {"top", f"{AWKWARD}/deep/1"}
    folder.present(folder.session("top"))
    files = [path for path in tree.rglob("*") if not path.is_dir()]
    assert {path.readlink().name for path in files} == {"events.out.tfevents.1", "worker0.xplane.pb"}
    assert all(path.is_symlink() for path in files)
    shutil.rmtree(logdir)
    folder.scan()
    assert not [path for path in tree.rglob("*") if not path.is_dir()]


def test_what_xprof_made_of_older_files_is_dropped(tmp_path):
    folder = Folder(tmp_path / "logdir", tmp_path / "tree")
    path = write_session(folder.logdir, "1") / "worker0.xplane.pb"
    before = folder.session("1")
    folder.present(before)
    made = folder.tree / "plugins/profile/1/ALL_HOSTS.op_stats.pb"
    made.touch()
    folder.present(folder.session("1"))
    assert made.exists()

    def rewritten_with_the_same_size_and_date():
        stat = path.stat()
        path.write_bytes(PROFILE)
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
        return folder.session("1") != before  # the file system's clock moves in ticks

    wait_for("another version", rewritten_with_the_same_size_and_date, 5)
    folder.present(folder.session("1"))
    assert not made.exists()


def test_links_that_leave_the_logdir_are_not_followed(tmp_path):
    secret = write_session(tmp_path / "other", "1")
    folder = Folder(tmp_path / "logdir", tmp_path / "tree")
    ours = write_session(folder.logdir, "1")
    (ours / "theirs.xplane.pb").symlink_to(secret / "worker0.xplane.pb")
    (ours / "alias.xplane.pb").symlink_to(ours / "worker0.xplane.pb")
    (folder.logdir / "other").symlink_to(tmp_path / "other")
    (session,) = folder.scan()
    assert [file.name for file in session.files] == ["alias.xplane.pb", "worker0.xplane.pb"]
    assert folder.session("other/1") is None


@pytest.fixture
def gcs(monkeypatch):
    metadata = Metadata()
    gcs = Gcs("profiles", {metadata.account: OBJECT_USER}, page_size=2)
    with serving(metadata) as metadata_address, serving(gcs) as address:
        monkeypatch.setenv("GCE_METADATA_HOST", metadata_address)
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://{address}")
        yield gcs


def test_a_look_at_a_bucket_pays_only_for_profiles(gcs):
    for index in range(50):
        gcs.put(f"{AWKWARD}/checkpoints/{index}", 1)
    for name in ("plugins/profile/1/a", "x/plugins/profile/2/a", "x/plugins/profile/2/b"):
        gcs.put(f"{AWKWARD}/{name}.xplane.pb", 10 * ("b" not in name))
    gcs.put(f"{AWKWARD}-other/plugins/profile/3/a.xplane.pb", 10)
    assert Catalog(Bucket(f"gs://profiles/{AWKWARD}")).runs() == ["x/2", "x/2 (!) b.xplane.pb is empty", "1"]
    assert gcs.listings == 2


def test_in_a_bucket_xprof_must_start_afresh_after_a_late_file(gcs):
    gcs.put("plugins/profile/1/a.xplane.pb", 10, age=60)
    gcs.put("plugins/profile/1/cache_version.txt", 6, age=30)
    bucket = Bucket("gs://profiles")
    before = bucket.session("1")
    assert [before] == bucket.scan()
    assert bucket.present(before)
    gcs.put("plugins/profile/1/b.xplane.pb", 10)
    wait_for("the late file", lambda: bucket.session("1").version != before.version, 30)
    assert not bucket.present(bucket.session("1"))


def test_a_key_file_takes_the_place_of_the_metadata_server(gcs, monkeypatch, tmp_path):
    key = rsa.generate_private_key(65537, 2048)
    account = "key@my-project.iam.gserviceaccount.com"

    def token_service(request):
        assertion = parse_qs(request.body.decode())["assertion"][0]
        public = key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        email = jwt.decode(assertion, public)["iss"]
        return Reply.json({"access_token": ACCESS_TOKEN_PREFIX + sign({"email": email}), "expires_in": 3600})

    gcs.grants = {account: OBJECT_USER}
    gcs.put("plugins/profile/1/a.xplane.pb", 10)
    with serving(token_service) as address:
        private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
        fields = {"client_email": account, "private_key": private, "token_uri": f"http://{address}/token"}
        (tmp_path / "key.json").write_text(json.dumps({"type": "service_account", "project_id": "p", **fields}))
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "key.json"))
        assert Catalog(Bucket("gs://profiles")).runs() == ["1"]


def test_a_bucket_that_stops_answering_keeps_its_list_and_says_why(gcs):
    gcs.put("plugins/profile/1/a.xplane.pb", 10)
    catalog = Catalog(Bucket("gs://profiles"))
    catalog.scan()
    gcs.grants.clear()
    catalog.scan()
    run, notice = catalog.runs()
    assert run == "1"
    assert notice.startswith("(!) access to the bucket profiles was denied")


@pytest.mark.parametrize(
    ("bucket", "permissions", "code", "message"),
    [
        ("profiles", OBJECT_USER, 0, "is empty. Profiles are expected at <logdir>/**/plugins/profile/"),
        ("profiles", OBJECT_VIEWER, 0, "lacks storage.objects.create, storage.objects.delete"),
        ("profiles", frozenset(), 3, "was denied. Grant roles/storage.objectUser"),
        ("profile", OBJECT_USER, 3, "the bucket profile does not exist"),
    ],
)
def test_the_preflight_for_cloud_storage(gcs, bucket, permissions, code, message):
    gcs.grants = dict.fromkeys(gcs.grants, permissions)
    result, output = preflight(f"gs://{bucket}/logs")
    assert (result, message in output, "ya29" in output) == (code, True, False), output


def test_the_preflight_says_where_credentials_come_from(monkeypatch, tmp_path):
    assert "Annotate the ServiceAccount for Workload Identity" in preflight("gs://profiles")[1]
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "key.json"))
    assert "has no key key.json" in preflight("gs://profiles")[1]
    (tmp_path / "key.json").write_text('{"type": "hunter2"}')
    output = preflight("gs://profiles")[1]
    assert "key.json in credentials.secretName gave no token" in output
    assert "hunter2" not in output


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3"), "profiles") as server:
        yield server


def test_the_preflight_for_s3(s3, tmp_path):
    for bucket, key, code, message in [
        ("profiles", KEY, 0, "is empty. Profiles are expected at"),
        ("missing", KEY, 3, "the bucket does not exist"),
        ("profiles", POWERLESS_KEY, 3, "access was denied"),
        ("profiles", {**KEY, "AWS_SECRET_ACCESS_KEY": "hunter2"}, 3, "the key was refused"),
        ("profiles", {}, 3, "no credentials were found"),
    ]:
        command = ["sh", MIRROR, "check", f":s3:{bucket}/none", tmp_path]
        check = subprocess.run(command, env=s3.environment(key), capture_output=True, text=True, check=True)
        result, output = preflight(f"s3://{bucket}/none", f"--mirror-status={tmp_path}/status")
        assert (result, message in output) == (code, True), output + check.stderr
        assert "hunter2" not in output + check.stderr


def test_mirrors_follow_the_bucket_and_agree_on_versions(s3, tmp_path):
    upload, remote = tmp_path / "upload", f":s3:profiles/{AWKWARD}"
    (write_session(upload, "a/1") / "capture.json").write_text("a note")
    (upload / "a/events.out.tfevents.1").write_text("one")
    (upload / "a/checkpoint").write_text("weights")
    s3.rclone("sync", upload, remote)
    folders, mirrors = [], []
    try:
        for name, seconds in ("once", "0"), ("live", "1"):
            (tmp_path / name).mkdir()
            folders.append(Folder(tmp_path / name / "data", tmp_path / f"{name}-tree", tmp_path / name / "status"))
            command = ["sh", MIRROR, "sync", remote, tmp_path / name, seconds, "100"]
            mirrors.append(subprocess.Popen(command, env=s3.environment()))
            wait_for("the first sync", folders[-1].mirror_status.exists)
        once, live = folders
        assert len(live.scan()) == 1
        assert once.scan() == live.scan()
        assert not (live.logdir / "a/checkpoint").exists()
        assert live.note("a/1") == b"a note"

        with next(live.tree.glob("a/*tfevents*")).open() as held_open:
            (upload / "a/events.out.tfevents.1").write_text("one two")
            write_session(upload, "a/2")
            s3.rclone("sync", upload, remote)
            wait_for("the new session", lambda: len(live.scan()) == 2)
            wait_for("the new scalars", lambda: held_open.seek(0) or held_open.read() == "one two")
        assert live.session("a/1") == once.session("a/1")
        assert len(once.scan()) == 1
    finally:
        for mirror in mirrors:
            mirror.terminate()
    assert [mirror.wait(30) for mirror in mirrors] == [0, 0]
