"""The gateway's pod, as quotas and Autopilot see it."""


def nginx(manifests):
    return manifests.container("gateway", "nginx")


def test_nginx_asks_for_the_disk_that_its_cache_takes_unless_the_user_names_a_size(render):
    def disk(gateway):
        resources = nginx(render("xprofiler", {"logdir": "pvc://logs", "gateway": gateway}))["resources"]
        return [resources[kind]["ephemeral-storage"] for kind in ("requests", "limits")]

    assert disk({"cacheMiB": 5000}) == ["6024Mi", "6024Mi"]
    assert disk({"resources": {"requests": {"ephemeral-storage": "9Gi"}}}) == ["9Gi", "9Gi"]


def test_the_gateway_starts_once_it_reaches_a_viewer_and_stays_ready_without_one(render):
    container = nginx(render("xprofiler", {"logdir": "pvc://logs", "pathPrefix": "team"}))
    paths = [container[probe]["httpGet"]["path"] for probe in ("startupProbe", "readinessProbe")]
    assert paths == ["/team/healthz", "/team/readyz"]
