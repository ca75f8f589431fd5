def test_the_hpa_alone_sets_the_number_of_viewers(render):
    manifests = render("xprofiler")
    viewer, hpa = manifests.one("Deployment", "viewer"), manifests.one("HorizontalPodAutoscaler")["spec"]
    assert "replicas" not in viewer["spec"]
    assert hpa["scaleTargetRef"]["name"] == viewer["metadata"]["name"]
    assert (hpa["minReplicas"], hpa["maxReplicas"]) == (1, 36)
    assert hpa["metrics"][0]["resource"]["target"]["averageUtilization"] == 60


def test_without_autoscaling_even_zero_replicas_is_taken_as_given(render):
    manifests = render("xprofiler", {"autoscaling": {"enabled": False}, "replicaCount": 0})
    assert manifests.one("Deployment", "viewer")["spec"]["replicas"] == 0
    assert not manifests.all("HorizontalPodAutoscaler")


def test_a_minimum_above_the_maximum_is_refused(refusal):
    assert "autoscaling.minReplicas: 40 is above" in refusal("xprofiler", {"autoscaling": {"minReplicas": 40}})


def test_a_logdir_is_required(refusal):
    assert "logdir" in refusal("xprofiler", {"logdir": ""})
