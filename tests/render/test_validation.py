"""All bad values are reported together, by the one template that Helm renders first."""

import re

import pytest

from tools.paths import CHARTS

both_helms = pytest.mark.parametrize("helm", [3, 4])

# Each chart has values here on which another template would stumble, with an error of Go's.
BAD = {
    "xprofiler": {
        "logdir": {"logdir": "hdfs://x"},
        "image.tag": {"image": {"tag": 2.2}},
        "env[0]": {"env": ["A=1"]},
        "podLabels.team": {"podLabels": {"team": "a b"}},
        "ingress.enabled": {"ingress": {"enabled": True}},
        "ingress.hosts[0]": {"ingress": {"hosts": ["a.example"]}},
        "ingress.tls[0]": {"ingress": {"tls": ["my-tls"]}},
        "proxy.region": {"proxy": {"enabled": True, "region": None}},
    },
    "tf-distributed": {
        "tpu.slice.topology": {"mode": "tpu", "tpu": {"slice": {"topology": "big"}}, "storage": {"enabled": False}},
        "script": {"script": "train.py"},
        "args[0]": {"args": [0.1]},
        "env[0]": {"env": ["A=1"]},
        "chief.env.COUNTRY": {"chief": {"env": {"COUNTRY": False}}},
        "hooks.image": {"hooks": {"image": {"tag": ""}}},
        "setup.downloads[0].url": {"setup": {"downloads": [{"url": "data"}]}},
        "setup.scratch.size": {"setup": {"scratch": {"type": "claim"}}},
        "volumes[0].name": {"volumes": [{"name": "state"}]},
    },
}


@both_helms
@pytest.mark.parametrize("chart", BAD)
def test_every_bad_value_is_named_in_one_message(refusal, chart, helm):
    message = refusal(chart, *BAD[chart].values(), helm=helm)
    assert "templates/validation/first/fail.yaml" in message
    assert sorted(re.findall(r"^(?!Error)([][\w.]+): ", message, re.MULTILINE)) == sorted(BAD[chart])


@pytest.mark.parametrize("chart", BAD)
def test_one_template_fails_and_no_other_is_as_deep(chart):
    templates = [path for path in (CHARTS / chart / "templates").rglob("*") if path.is_file()]
    (failing,) = (path for path in templates if re.search(r"({{-? *|[(|] *)(fail|required)\b", path.read_text()))
    assert [path for path in templates if len(path.parts) >= len(failing.parts)] == [failing]


@pytest.mark.parametrize("logdir", ["gs://b", "s3://b", "pvc://logs"])
def test_no_volume_or_mount_of_the_viewer_can_be_taken_twice(render, refusal, logdir):
    values = {"logdir": logdir, "credentials": {"secretName": "key"}}
    manifests = render("xprofiler", values)
    names = [volume["name"] for volume in manifests.pod("viewer")["spec"]["volumes"]]
    mounts = [mount for name in ("viewer", "keeper") for mount in manifests.container("viewer", name)["volumeMounts"]]
    message = refusal("xprofiler", values, {"volumes": [{"name": name} for name in names], "volumeMounts": mounts})
    assert set(re.findall(r'volumes: the chart itself uses the name "(.*)"', message)) == set(names)
    assert set(re.findall(r'uses the mountPath "(.*)"', message)) == {mount["mountPath"] for mount in mounts}
