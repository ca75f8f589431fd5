"""Small objects for tests to set beside a release. They pass the `restricted` Pod Security level."""


def pod(name, image, *command, claim=None, port=None, **spec):
    """A pod of localhost/IMAGE:dev, with `claim` at /logs. It is ready when `port` is open."""
    container = {
        "name": name,
        "image": f"localhost/{image}:dev",
        "command": command,
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    if claim:
        container["volumeMounts"] = [{"name": "logs", "mountPath": "/logs"}]
        spec["volumes"] = [{"name": "logs", "persistentVolumeClaim": {"claimName": claim}}]
    if port:
        container["startupProbe"] = {"tcpSocket": {"port": port}, "periodSeconds": 1, "failureThreshold": 120}
    security = {"runAsNonRoot": True, "runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}}
    spec |= {"containers": [container], "securityContext": security, "terminationGracePeriodSeconds": 0}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": name}}, "spec": spec}


def service(name, *ports):
    """The Service of the pod with that name."""
    spec = {"selector": {"app": name}, "ports": [{"name": f"p{port}", "port": port} for port in ports]}
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}
