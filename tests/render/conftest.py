import pytest

from tests.render.manifests import Manifests
from tools.helm import Helm, HelmError

RELEASES = {"xprofiler": "xprofiler", "tf-distributed": "train"}


@pytest.fixture(scope="session")
def render(tmp_path_factory):
    """render(chart, *values): every object, validated. Values are dicts or files; `flags` can hold --set."""
    required = tmp_path_factory.mktemp("required") / "xprofiler.yaml"
    required.write_text("logdir: pvc://logs\n")

    def render(chart, *values, release=None, flags=(), helm=4, kubernetes="1.34", source=None):
        values = (required, *values) if chart == "xprofiler" else values
        flags = ("--kube-version", kubernetes, *flags)
        text = Helm(helm, namespace="ml").template(release or RELEASES[chart], source or chart, *values, flags=flags)
        return Manifests(text, kubernetes)

    return render


@pytest.fixture(scope="session")
def refusal(render):
    """Like `render`, for values that must be refused: returns Helm's message."""

    def refusal(*arguments, **options):
        with pytest.raises(HelmError) as error:
            render(*arguments, **options)
        return str(error.value)

    return refusal
