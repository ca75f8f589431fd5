"""Set-up as a task's pod runs it, and things for it to fetch."""

import dataclasses
import io
import tarfile
import tempfile
import zipfile

from hooks.common.files import write_json
from hooks.pod.folder import Pod
from hooks.setup.stage import Stage
from tests.hooks.plans import plan


def pod_for(root, release="train", deadline=60, state=None, **setup):
    """A new pod of a run whose shared storage is `root`. A relative `path` is in its own data/."""
    pod = Pod(tempfile.mkdtemp(dir=root.parent, prefix="pod"))
    defaults = {"downloads": [], "repositories": [], "packages": [], "shared": str(root)}
    defaults |= {"scratch": str(pod.folder / "data"), "scratch_size": "", "max_unpacked_size": "1Mi"}
    for kind in setup.keys() & {"downloads", "repositories"}:
        setup[kind] = [{**item, "path": str(pod.folder / "data" / item["path"])} for item in setup[kind]]
    write_json(pod.folder / "run/setup.json", defaults | setup)
    rules = plan(run_dir=str(root / release), start_deadline_seconds=deadline)
    write_json(pod.folder / "run/plan.json", dataclasses.asdict(rules))
    install = {"uid": "first", "created_at": 0}
    for name, value in {"launch": "first", "task": "worker-0", "install": install, **(state or {})}.items():
        pod.put(name, value)
    return pod


def checkout(url, **values):
    return {"url": url, "ref": "main", "path": "code", "secret": "", "force_update": False, "python_path": []} | values


def end(run_dir, outcome, launch="first", reason="", cluster=None):
    """Leave the summary of a run that has got so far."""
    summary = {"format_version": 1, "started_at": "", "restarts": 0, "cluster": cluster}
    write_json(run_dir / "summary.json", summary | {"launch": launch, "outcome": outcome, "reason": reason})


def set_up(root, *downloads, **options):
    """Each download is a URL, or its values. It goes to the folder `to` unless they say otherwise."""
    items = [{"path": str(root / "to"), **({"url": item} if isinstance(item, str) else item)} for item in downloads]
    Stage(pod_for(root, downloads=items, **options)).run("worker-0")
    return contents(root / "to")


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def tar_of(*entries, compression="gz"):
    """Each entry is a name and its bytes, or a name and where it links to."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=f"w:{compression}") as tar:
        for name, content in entries:
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname = tarfile.SYMTYPE, content
                tar.addfile(entry)
            else:
                entry.size = len(content)
                tar.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def zip_of(*entries):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries:
            archive.writestr(name, content)
    return buffer.getvalue()
