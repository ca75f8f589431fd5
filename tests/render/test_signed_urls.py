"""A URL's signature or password stands in a Secret and nowhere else."""

import base64
import json

import pytest

CHART = "tf-distributed"


def values(secret="hush", **others):
    setup = {
        "downloads": [{"url": f"https://files.example.com/a.tgz?name=a (1).tgz&sig={secret}"}],
        "repositories": [{"url": f"https://git.example.com/ml/code.git?token={secret}"}],
        "packages": [
            "six>=1",
            f"lib @ git+https://me:{secret}@git.example.com/lib.git@v1",
            f"https://files.example.com/a-1-py3-none-any.whl?sig={secret}",
        ],
    }
    return {"setup": setup | others}


@pytest.mark.parametrize("flags", [[], ["--is-upgrade"]])
def test_only_secrets_hold_it_and_the_program_mounts_none_of_them(render, flags):
    manifests = render(CHART, values(), flags=flags)
    assert "hush" not in json.dumps([each for each in manifests if each["kind"] != "Secret"])
    (volume,) = (each for each in manifests.pod("worker")["spec"]["volumes"] if "secret" in each)
    whole = json.loads(
        base64.b64decode(manifests.named("Secret", volume["secret"]["secretName"])["data"]["setup.json"])
    )
    given = values()["setup"]
    assert whole["packages"] == given["packages"]
    assert whole["downloads"][0]["url"] == given["downloads"][0]["url"]
    assert whole["repositories"][0]["path"] == "/data/code"
    for name, sees in {"setup": True, "packages": True, "gate": False, "tensorflow": False}.items():
        mounts = manifests.container("worker", name)["volumeMounts"]
        assert (volume["name"] in [mount["name"] for mount in mounts]) == sees


def test_another_signature_is_another_generation(render):
    changes = [{}, *({key: item} for key, item in values("other")["setup"].items())]
    names = {render(CHART, values(**change)).role_jobs()[0]["metadata"]["name"] for change in changes}
    assert len(names) == 4


def test_plain_urls_need_no_secret(render):
    assert not render(CHART, {"setup": {"downloads": [{"url": "gs://b/data"}], "packages": ["six"]}}).all("Secret")
