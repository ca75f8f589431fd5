"""The user's own program: its framework, its folder, and the name of its run."""

import base64
import json
import re

import pytest
import yaml

from tests.render.manifests import containers_of, env_of
from tests.render.test_generation import CLOUD_TPU
from tests.render.test_training import CHART, file_of, job_names
from tools.paths import CHARTS, VALUES

FRAMEWORKS = yaml.safe_load((CHARTS / CHART / "files/frameworks.yaml").read_text())
IMAGE = {"image": {"repository": "mine"}}
JAX, PYTORCH = {"framework": "jax", **IMAGE}, {"framework": "pytorch", **IMAGE}
CODE = {"code": "H4sI", "command": ["python3", "train.py"]}


def test_the_schema_offers_the_frameworks_of_the_table_and_no_template_names_one():
    schema = json.loads((CHARTS / CHART / "values.schema.json").read_text())
    assert schema["properties"]["framework"]["enum"] == list(FRAMEWORKS)
    templates = "".join(path.read_text() for path in (CHARTS / CHART).glob("**/templates/**/*.*"))
    assert [name for name in FRAMEWORKS if f'"{name}"' in templates] == ["tensorflow"]  # the default, and a container


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_run_gets_the_examples_of_its_own_framework_and_starts_one(render, framework):
    manifests = render(CHART, {"framework": framework}, IMAGE)
    (files,) = (config["data"] for config in manifests.all("ConfigMap") if "plan.json" in config.get("data", {}))
    assert [name for name in files if name.endswith(".py")] == FRAMEWORKS[framework]["examples"]
    assert "import " in files[manifests.started("worker")["args"][1].removeprefix("/opt/chart/run/")]
    assert json.loads(files["plan.json"])["framework"] == framework


PYTHON, TORCH = "python:3.12-slim-bookworm", "pytorch/pytorch:2.13.0-cuda12.6-cudnn9-runtime"
STORED = {"image": {"repository": "tensorflow/tensorflow", "tag": "2.22.0"}}  # by charts 1.1.0


@pytest.mark.parametrize(
    ("framework", "values", "packages", "image", "added"),
    [
        ("tensorflow", {}, [], "tensorflow/tensorflow:2.22.0", []),
        ("tensorflow", {"image": {"tag": "2.21.0"}}, [], "tensorflow/tensorflow:2.21.0", []),
        ("tensorflow", IMAGE, [], "mine:2.22.0", []),
        ("pytorch", {}, ["transformers"], TORCH, []),
        ("pytorch", STORED, [], TORCH, []),
        ("jax", {}, ["jaxtyping"], PYTHON, ["jax==0.10.2"]),
        ("jax", {}, ["optax", "jax[cuda13]"], PYTHON, []),
        ("jax", VALUES / "jax.yaml", [], PYTHON, ["jax[cuda12]==0.10.2"]),
        ("jax", VALUES / "jax-tpu-slice.yaml", [], PYTHON, ["jax[tpu]==0.10.2"]),
        ("jax", {"image": {"repository": "mine", "tag": "1"}}, [], "mine:1", []),
        ("jax", STORED, [], PYTHON, ["jax==0.10.2"]),
        ("jax", STORED, ["flax"], "tensorflow/tensorflow:2.22.0", []),
    ],
)
def test_each_framework_has_a_default_image(render, framework, values, packages, image, added):
    manifests = render(CHART, values, {"framework": framework, "setup": {"packages": packages}})
    pod = manifests.one("Job", "worker")["spec"]["template"]["spec"]
    assert {container["image"] for container in pod["initContainers"] + pod["containers"]} == {image}
    assert ("packages" in [container["name"] for container in pod["initContainers"]]) == bool(added + packages)
    if added + packages:
        assert json.loads(file_of(manifests, "setup.json"))["packages"] == added + packages


def test_on_a_slice_every_host_runs_a_jax_program_and_there_is_no_chief(render):
    manifests = render(CHART, VALUES / "jax-tpu-slice.yaml", {"script": "pass"})
    (job,), host = manifests.role_jobs(), manifests.started("worker")
    assert (job["spec"]["completions"], host["resources"]["limits"]["google.com/tpu"]) == (4, 4)
    assert (host["args"], "--server" in host["command"]) == (["python3", "/opt/chart/run/script.py"], False)
    assert {name for name in env_of(host) if "TPU" in name or "DEVICE" in name} == {
        "TPU_WORKER_ID",
        "TPU_WORKER_HOSTNAMES",
    }
    assert json.loads(file_of(manifests, "plan.json"))["leader"] == "worker-0"


@pytest.mark.parametrize(
    ("values", "messages"),
    [
        (
            {"framework": "jax", "mode": "parameterServer", "run": {"name": 7}},
            ["mode: JAX has no mode parameterServer. Use multiWorker or tpu", "run.name: YAML read"],
        ),
        (
            {"framework": "pytorch", "mode": "servers", "run": {"name": "../a"}},
            ["PyTorch has no mode servers", "cannot name a run's folder"],
        ),
        (JAX | CLOUD_TPU | {"run": {"name": "Logs"}}, ["tpu.slice: JAX runs on a TPU's own hosts", '"Logs" is taken']),
        (
            PYTORCH | {"chief": {"enabled": True}, "evaluator": {"enabled": True}, "run": {"name": "summary.json"}},
            ["chief.enabled: with PyTorch", "evaluator.command: ", '"summary.json" is taken'],
        ),
        ({"code": "code.b64"}, ["--set-file code=code.b64", "code: nothing says what the worker runs"]),
        (CODE | {"code": "import os\n\x1f(", "volumes": [{"name": "code"}]}, ["not base64", '"code" is taken']),
        (CODE | {"code": "A" * 200_004}, ["code: it is 150003 bytes packed, and a release takes 150000."]),
        ({"code": "A" * 100_004, "script": "#" * 99_998}, ["a release takes 75000 beside this script"]),
    ],
)
def test_what_cannot_work_is_refused_with_what_would(refusal, values, messages):
    text = refusal(CHART, values)
    assert [message for message in messages if message not in text] == []


def test_a_name_moves_all_of_a_runs_files_and_starts_it_afresh(render):
    first, second = (render(CHART, {"run": {"name": name}}) for name in ("lr-0.1", "007"))
    env = env_of(second.container("worker"))
    assert (env["RUN_DIR"], env["METRICS_FILE"]) == ("/shared/train/007", "/shared/train/007/metrics.json")
    assert json.loads(file_of(second, "plan.json"))["run_dir"] == "/shared/train/007"
    assert "--logdir=/shared/train/007/logs" in second.container("capture")["args"]
    assert job_names(first) != job_names(second)


def test_the_rules_for_watching_a_run_change_under_its_pods_and_reach_them_as_typed(render):
    pattern = '^"it" #(\\d+): <no value> $(HOME) é\t'
    manifests = render(CHART, {"run": {"stallSeconds": 1_000_000, "progressPattern": pattern, "keepLogs": False}})
    rules = json.loads(file_of(manifests, "rules.json"))
    assert (rules["stall_seconds"], rules["progress_pattern"], rules["keep_logs"]) == (1_000_000, pattern, False)
    assert job_names(manifests) == job_names(render(CHART))


def test_a_scraper_is_admitted_to_the_metrics_port_only(render):
    peers = [{"namespaceSelector": {"matchLabels": {"team": "monitoring"}}}]
    policy = render(CHART, {"networkPolicy": {"metricsFrom": peers}}).named("NetworkPolicy", "train")
    assert policy["spec"]["ingress"][1:] == [{"from": peers, "ports": [{"port": 2220}]}]


def test_code_as_windows_saves_it_is_the_same_run_and_adds_no_container(render, tmp_path):
    text = base64.encodebytes(bytes(range(256))).decode()
    (tmp_path / "code").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    manifests = render(CHART, CODE, flags=[f"--set-file=code={tmp_path / 'code'}"])
    assert base64.b64decode(file_of(manifests, "code.b64"), validate=True) == bytes(range(256))
    same, other = (file_of(render(CHART, CODE, values), "program.json") for values in ({"code": text}, {}))
    assert file_of(manifests, "program.json") == same != other
    assert [container["name"] for container in containers_of(manifests.pod("worker"))] == ["gate", "tensorflow"]


@pytest.mark.parametrize(
    ("mode", "given", "starts_in", "then"),
    [
        ("multiWorker", "", "/opt/chart/code", "python3"),
        ("multiWorker", "/shared", "/shared", "python3"),
        ("servers", "src/", "/opt/chart/code", "--working-dir=/opt/chart/code/src"),
    ],
)
def test_code_is_the_working_folder_unless_another_is_given(render, mode, given, starts_in, then):
    container = render(CHART, CODE, {"mode": mode, "workingDir": given}).container("worker")
    assert (container["workingDir"], container["command"][2:4]) == (starts_in, ["install.code", then])


def test_a_server_that_is_no_python_needs_none(render):
    manifests = render(CHART, {"mode": "servers", "script": "pass", "ps": {"command": ["/bin/server"]}})
    assert manifests.container("ps")["command"] == ["/bin/server"]
    assert manifests.container("worker")["command"][2:] == [
        "task.standalone",
        "python3",
        "/opt/chart/run/script.py",
    ]


@pytest.mark.parametrize("values", [CLOUD_TPU, {"mode": "parameterServer", "evaluator": {"enabled": True}}])
def test_on_a_claim_for_one_node_only_the_pods_that_mount_it_draw_each_other(render, values):
    manifests = render(CHART, values, {"run": {"fastReplacement": True}})
    (term,) = manifests.pod("chief")["spec"]["affinity"]["podAffinity"][
        "requiredDuringSchedulingIgnoredDuringExecution"
    ]
    labels, (rule,) = term["labelSelector"]["matchLabels"], term["labelSelector"]["matchExpressions"]
    for pod in manifests.pods():
        own = pod["metadata"]["labels"]
        if own[rule["key"]] == "copy":  # it mounts the claim for a moment, and must start when no task is left
            continue
        mounts = any("persistentVolumeClaim" in volume for volume in pod["spec"]["volumes"])
        draws = labels.items() <= own.items() and own[rule["key"]] in rule["values"]
        terms = pod["spec"].get("affinity", {}).get("podAffinity", {})
        assert mounts == draws == ("requiredDuringSchedulingIgnoredDuringExecution" in terms), own
        # The gate waits for pods that have a generation.
        assert ("tf-distributed/generation" in own) == (own[rule["key"]] in ("chief", "worker", "ps", "evaluator"))


def as_kubernetes_expands(container):
    """A container's arguments and variables, as its process gets them. A variable sees those before it."""

    def expand(text):
        return re.sub(r"\$\$|\$\((\w+)\)", lambda match: env.get(match[1], match[0]) if match[1] else "$", text)

    env = {}
    for item in container["env"]:
        env[item["name"]] = expand(item.get("value", ""))
    return [expand(word) for word in container["args"]], env


@pytest.mark.parametrize(("given", "folder"), [({}, "/shared/train"), ({"RUN_DIR": "$(RUN_DIR)/a"}, "/shared/train/a")])
def test_two_names_are_expanded_and_all_else_stays_text(render, given, folder):
    texts = {
        "$(RUN_DIR)/model,$(RUN_DIR)": f"{folder}/model,{folder}",
        "--to=$(METRICS_FILE)": "--to=/shared/train/metrics.json",
        "$$(RUN_DIR) $$$(RUN_DIR)": f"$(RUN_DIR) ${folder}",
        "$(HOME) $$(HOME) $$ $RUN_DIR $(RUN_DIRS)": "$(HOME) $$(HOME) $$ $RUN_DIR $(RUN_DIRS)",
    }
    names = {f"A{index}": text for index, text in enumerate(texts)}
    values = {"command": ["run", *texts], "args": list(texts), "env": names | given}
    words, env = as_kubernetes_expands(render(CHART, values).started("worker"))
    assert words == ["run", *texts.values(), *texts.values()]
    assert [env[name] for name in ("RUN_DIR", *names)] == [folder, *texts.values()]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("print('caf\xe9')".encode("latin-1"), "script: it is not UTF-8"),
        ("print(1)".encode("utf-16"), "script: it is not UTF-8"),
        (b'{\r\n "cells": [],\r\n "nbformat": 4}', "script: it is a notebook"),
    ],
)
def test_a_script_that_would_not_run_as_it_was_written_is_refused(refusal, tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    assert message in refusal(CHART, flags=[f"--set-file=script={tmp_path / 'file'}"])


def test_a_script_may_speak_of_the_replacement_character(render):
    script = "print('\ufffd', '\\ufffd')\n"
    assert file_of(render(CHART, {"script": script}), "script.py") == script


def test_python_is_not_given_a_notebook(refusal):
    assert "no cell of a notebook" in refusal(CHART, {"command": ["python3"], "args": ["train.ipynb"]})
