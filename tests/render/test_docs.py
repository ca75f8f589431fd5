"""Every Helm command and values snippet in the manual renders, and every link leads somewhere."""

import re
import shlex
import subprocess

import pytest
import yaml

from tests.render.manifests import Manifests
from tools.helm import HelmError
from tools.paths import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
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
    assert render(re.search("xprofiler|tf-distributed", chart)[0], release=release, flags=flags)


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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_readme_lists_the_page(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
    assert page.name == "README.md" or f"({page.relative_to(ROOT)})" in PAGES[0].read_text()
