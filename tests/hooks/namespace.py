"""hooks.kube.Cluster over a dict, for the many cases that would each take an install to stage."""

import copy

from hooks.kube import Cluster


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

    def add(self, kind, name, labels=None, **parts):
        metadata = {"name": name, "uid": name, "labels": labels or {}, "creationTimestamp": "2025-01-01T00:00:00Z"}
        self.objects[kind, name] = {**parts, "metadata": {**metadata, **parts.get("metadata", {})}}
        return self.objects[kind, name]

    def get(self, kind, name):
        return copy.deepcopy(self.objects.get((kind, name)))

    def find(self, kind, labels="", fields=""):
        def matches(item, term):
            key, equals, value = term.partition("=")
            return item["metadata"]["labels"].get(key) == value if equals else key in item["metadata"]["labels"]

        items = [self.get(*key) for key in self.objects if key[0] == kind]
        return [item for item in items if all(matches(item, term) for term in labels.split(",") if term)]

    def patch(self, kind, name, change):
        if (kind, name) in self.objects:
            merge_patch(self.objects[kind, name], change)
        return self.get(kind, name)
