





import runpy
import sys
from pathlib import Path


def unpack(archive: Path, folder: Path) -> None:

    import io
    import shutil
    import tarfile
    import tempfile

    try:
        import bz2
    except ImportError:
        sys.exit(f"The chart needs Python's module bz2, and {sys.executable} in this image was built without it")
    draft = Path(tempfile.mkdtemp(dir=folder.parent))
    draft.chmod(0o755)
    content = bz2.decompress(archive.read_bytes())
    with tarfile.open(fileobj=io.BytesIO(content)) as members:
        for member in members:
            path = draft / member.name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content[member.offset_data : member.offset_data + member.size])
    try:
        draft.rename(folder)
    except OSError:
        if not folder.exists():
            raise
        shutil.rmtree(draft)


if __name__ == "__main__":
    mount = Path(__file__).parent
    code = mount.parent / "state" / "code"
    if not code.exists():
        unpack(next(mount.glob("*.tar.bz2")), code)
    runpy.run_path(str(code / "hooks" / "__main__.py"), run_name="__main__")
