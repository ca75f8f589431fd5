"""What the sidecar changes in XProf's own answers. tests/e2e shows the scripts at work in a browser."""

import pytest
import requests

from tests.hooks.viewer.servers import serving_sidecar
from tools.standins.web import Reply, serving


@pytest.mark.parametrize(("flags", "hidden"), [([], True), (["--capture"], False)])
def test_the_capture_button_is_shown_only_where_capture_is_allowed(tmp_path, flags, hidden):
    (tmp_path / "logs").mkdir()
    with serving(lambda _: Reply.json({"hideCaptureProfileButton": False, "srcPathPrefix": "x"})) as address:
        folders = f"--logdir={tmp_path}/logs", f"--tree={tmp_path}/tree"
        with serving_sidecar(*folders, f"--viewer-port={address.split(':')[1]}", *flags) as sidecar:
            config = requests.get(f"http://127.0.0.1:{sidecar.server_port}/team/data/plugin/profile/config", timeout=60)
    assert config.json() == {"hideCaptureProfileButton": hidden, "srcPathPrefix": "x"}
