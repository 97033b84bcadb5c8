"""A team's own Helm release, of one Deployment."""

import json
from pathlib import Path

from .api import Json
from .release import helm_and_wait


class HelmApp:
    """Its pods are labelled app=worker and version=VERSION. Each method returns when Helm's --wait does."""

    def __init__(self, namespace: str, folder: Path, template: Json, replicas: int, timeout: int = 120) -> None:
        self._namespace = namespace
        self._chart = folder / f"chart-{namespace}"
        self._template = template
        self._replicas = replicas
        self._timeout = timeout
        (self._chart / "templates").mkdir(parents=True)
        (self._chart / "Chart.yaml").write_text("{apiVersion: v2, name: worker, version: 1.0.0}")

    def deploy(self, version: str, replicas: int | None = None) -> None:
        """Installs or upgrades."""
        metadata = self._template["metadata"]
        labels = {**metadata["labels"], "app": "worker", "version": version}
        spec = {
            "replicas": self._replicas if replicas is None else replicas,
            "selector": {"matchLabels": {"app": "worker"}},
            "template": {**self._template, "metadata": {**metadata, "labels": labels}},
        }
        manifest = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "worker"}, "spec": spec}
        (self._chart / "templates/deployment.yaml").write_text(json.dumps(manifest, indent=1))
        self._helm("upgrade", "--install", "worker", self._chart)

    def roll_back(self) -> None:
        self._helm("rollback", "worker")

    def _helm(self, *arguments: object) -> None:
        helm_and_wait(self._namespace, *arguments, seconds=self._timeout)
