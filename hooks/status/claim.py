"""Check that the viewer can mount the logdir's claim, and mark where that claim is in use."""

from __future__ import annotations

import argparse

from hooks.common import service
from hooks.common.errors import HookError
from hooks.common.kube import Cluster, Object
from hooks.status.events import recording_failure


def users(pods: list[Object], claim: str) -> list[Object]:
    """The pods that hold the claim on some node, or wait there for it. The likeliest holder comes first."""

    def mounts_it(pod: Object) -> bool:
        # A generic ephemeral volume makes a claim that is named after its pod.
        return any(
            volume.get("persistentVolumeClaim", {}).get("claimName") == claim
            or ("ephemeral" in volume and f"{pod['metadata']['name']}-{volume['name']}" == claim)
            for volume in pod["spec"].get("volumes", [])
        )

    def rank(pod: Object) -> tuple[bool, bool, str]:
        leaving = "deletionTimestamp" in pod["metadata"]
        return leaving, pod["status"]["phase"] != "Running", pod["metadata"]["creationTimestamp"]

    placed = [pod for pod in pods if pod["spec"].get("nodeName") and pod["status"]["phase"] in ("Pending", "Running")]
    return sorted(filter(mounts_it, placed), key=rank)


def is_viewer_of(release: str, pod: Object) -> bool:
    instance, component = (
        pod["metadata"].get("labels", {}).get(f"app.kubernetes.io/{key}") for key in ("instance", "component")
    )
    return instance == release and component in ("viewer", "warmer")


def require_sole_use(pods: list[Object], options: argparse.Namespace) -> None:
    for pod in pods:
        taken = f"claim {options.claim} is ReadWriteOncePod, and pod {pod['metadata']['name']} is using it"
        if "deletionTimestamp" in pod["metadata"]:
            continue
        if not is_viewer_of(options.release, pod):
            raise HookError(f"{taken}. Wait until that pod ends, or use a ReadWriteOnce claim with followClaim=true.")
        if options.upgrade:
            delete = f"kubectl --namespace {options.namespace} delete deployment {options.service}"
            raise HookError(f"{taken}, so no new viewer could start beside it. Run `{delete}` and upgrade again.")
    if options.several_pods:
        raise HookError(
            f"claim {options.claim} is ReadWriteOncePod, and this release would mount it in several pods. "
            "Set prewarm.enabled=false and run one viewer, or use a ReadWriteOnce claim with followClaim=true."
        )


def mark(cluster: Cluster, pods: list[Object], label: str) -> None:
    """Viewers go to a node where some pod has the label, so only the holder's node may have one."""
    for pod in pods:
        name, labelled = pod["metadata"]["name"], label in pod["metadata"].get("labels", {})
        if pod is pods[0] and not labelled:
            cluster.patch("pods", name, {"metadata": {"labels": {label: "in-use"}}})
        elif labelled and pod["spec"]["nodeName"] != pods[0]["spec"]["nodeName"]:
            cluster.patch("pods", name, {"metadata": {"labels": {label: None}}})


def check(cluster: Cluster, options: argparse.Namespace) -> str:
    name = options.claim
    claim = cluster.get("persistentvolumeclaims", name)
    if not claim and options.may_be_missing:
        return f"Claim {name} does not exist yet. The viewer will wait for it."
    if not claim:
        others = ", ".join(other["metadata"]["name"] for other in cluster.find("persistentvolumeclaims")) or "none"
        raise HookError(
            f"claim {name} does not exist in namespace {options.namespace}. "
            f"Create it first, or name another in logdir. Claims there: {others}."
        )
    if "deletionTimestamp" in claim["metadata"]:
        raise HookError(f"claim {name} is being deleted, so no new pod can mount it. Name another in logdir.")

    modes, pods = set(claim["spec"]["accessModes"]), users(cluster.find("pods"), name)
    if "ReadWriteOncePod" in modes:
        require_sole_use(pods, options)
    if options.follow and pods:
        mark(cluster, pods, options.follow)
        holder = pods[0]
        return (
            f"Viewers will run on {holder['spec']['nodeName']}, where {holder['metadata']['name']} uses claim {name}."
        )
    if modes == {"ReadWriteOnce"} and not options.follow:
        return f"Claim {name} is ReadWriteOnce. If the cluster has more than one node, set followClaim=true."
    return f"Claim {name} exists. Profiles are expected at <logdir>/**/plugins/profile/<session>/."


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("claim")
    parser.add_argument("--namespace", required=True)
    parser.add_argument("--release", required=True)
    parser.add_argument("--service", required=True, help="the release's full name")
    parser.add_argument("--follow", metavar="LABEL", help="put this label on the pod that uses the claim")
    parser.add_argument("--several-pods", action="store_true", help="more than one pod of the release will mount it")
    parser.add_argument("--upgrade", action="store_true", help="the release's running viewers are to be replaced")
    parser.add_argument("--may-be-missing", action="store_true", help="something else is about to create the claim")
    return parser


def main() -> None:
    options = parser().parse_args()
    cluster = Cluster(options.namespace, manager=service.FIELD_MANAGER)
    with recording_failure(cluster, options.service, "ClaimUnusable"):
        print(check(cluster, options))
