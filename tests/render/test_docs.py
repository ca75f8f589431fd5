"""Every Helm command and values snippet in the manual renders, and every link and path leads somewhere."""

import re
import shlex
import subprocess

import pytest
import yaml

from tests.render.manifests import Manifests
from tools.helm import HelmError
from tools.paths import ROOT

INDEX = ROOT / "docs/README.md"
MANUAL = sorted(INDEX.parent.rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]
SOURCES = [
    path
    for folder in ("charts", "common", "hooks", "images", "tests", "tools", "values")
    for path in (ROOT / folder).rglob("*")
    if path.suffix in (".py", ".yaml", ".tpl", ".txt", ".gotmpl", ".sh", ".js", ".conf")
]
CLUSTER_FLAGS = re.compile(r"--(install|wait|reuse-values|reset-then-reuse-values|create-namespace|timeout=.*)")


def found(pattern):
    texts = ((page.name, page.read_text().replace("\\\n", "")) for page in PAGES)
    return [pytest.param(text, id=name) for name, page in texts for text in re.findall(pattern, page, re.MULTILINE)]


@pytest.mark.parametrize(
    "command", found(r"(?:^ *|`)helm (?:install|upgrade|template) ([^`|\n]*(?:charts|dist)/[^`|\n]*)")
)
def test_a_helm_command_renders(render, tmp_path, monkeypatch, command):
    release, chart, *flags = (word for word in shlex.split(command, comments=True) if not CLUSTER_FLAGS.fullmatch(word))
    (tmp_path / "train.py").write_text("print('training')\n")
    (tmp_path / "code.b64").write_text("H4sI\n")
    (tmp_path / "run.yaml").write_text("command: [python3, train.py]\n")
    subprocess.run("tar cz train.py | base64 > code.b64", shell=True, cwd=tmp_path, check=True)
    (tmp_path / "values").symlink_to(ROOT / "values")
    monkeypatch.chdir(tmp_path)
    earlier = [tmp_path / "run.yaml"] if "--reuse-values" in command and "tf-distributed" in chart else []
    assert render(re.search("xprofiler|tf-distributed", chart)[0], *earlier, release=release, flags=flags)


@pytest.mark.parametrize("snippet", found(r"^```yaml\n([^`]*)```"))
def test_a_yaml_snippet_is_an_object_or_the_values_of_a_chart(render, snippet):
    if re.search("^kind:", snippet, re.MULTILINE):
        for spec in (item.get("spec", {}) for item in Manifests(snippet)):
            if values := spec.get("values") or spec.get("source", {}).get("helm", {}).get("valuesObject"):
                assert render("tf-distributed", values)
        return
    errors = []
    for chart in ("tf-distributed", "xprofiler"):
        try:
            render(chart, yaml.safe_load(snippet))
            return
        except HelmError as error:
            errors.append(str(error))
    pytest.fail("\n".join(errors))


def links(page):
    """Each link's file, and its anchor if it has one."""
    targets = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    return [((page.parent / target).resolve() if target else page, anchor) for target, anchor in targets]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), target


def test_the_index_lists_every_page():
    assert set(MANUAL) - {target for target, _ in links(INDEX)} == {INDEX}


@pytest.mark.parametrize("page", [page for page in MANUAL if page.parent.name == "internals"], ids=lambda it: it.name)
def test_the_files_that_the_internals_name_exist(page):
    names = set(re.findall(r"\b[a-z_]+(?:/[a-z_-]+)+\.(?:py|yaml|tpl)\b", page.read_text()))
    assert names
    assert {name for name in names if not any(path.match(name) for path in SOURCES)} == set()


def test_the_pages_that_code_and_messages_name_exist():
    names = {name for path in SOURCES for name in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text())}
    assert names
    assert {name for name in names if not (ROOT / name).exists()} == set()
