"""hooks.common.kube.Cluster over a dict, for the many cases that would each take an install to stage."""

import copy

from hooks.common.kube import Cluster


def merge_patch(target, change):
    for key, value in change.items():
        if value is None:
            target.pop(key, None)
        elif isinstance(value, dict):
            merge_patch(target.setdefault(key, {}), value)
        else:
            target[key] = value


class MemoryNamespace(Cluster):
    def __init__(self, namespace="ml"):
        self.namespace, self.objects = namespace, {}

    def add(self, resource, name, labels=None, **parts):
        metadata = {"name": name, "uid": name, "labels": labels or {}, "creationTimestamp": "2025-01-01T00:00:00Z"}
        self.objects[resource, name] = {**parts, "metadata": {**metadata, **parts.get("metadata", {})}}
        return self.objects[resource, name]

    def get(self, resource, name):
        return copy.deepcopy(self.objects.get((resource, name)))

    def find(self, resource, labels="", fields=""):
        def matches(values, selector):
            terms = (term.partition("=") for term in selector.split(",") if term)
            return all(values.get(key) == value if equals else key in values for key, equals, value in terms)

        items = [self.get(*key) for key in self.objects if key[0] == resource]
        return [item for item in items if matches(item["metadata"]["labels"], labels) and matches(item, fields)]

    def patch(self, resource, name, change):
        if (resource, name) in self.objects:
            merge_patch(self.objects[resource, name], change)
        return self.get(resource, name)
