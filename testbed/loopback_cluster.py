"""Ray nodes on loopback that can be killed and added. Their GPUs are only declared."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

from ray.cluster_utils import Cluster

from wherewhen_audit.pipeline.engine.ray.cluster import private_settings, short_temp_folder, start_patiently

_NODE = {"object_store_memory": 80 * 2**20, "resources": {"TPU": 0}, "include_log_monitor": False}
# By default Ray gives a silent node about 20 s.
_QUICK_DETECTION = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}


@contextmanager
def loopback_cluster(gpu_nodes: int) -> Iterator[Cluster]:
    """A head with no resources, and nodes of one CPU and one GPU. Processes started within inherit its token."""
    temp_folder = short_temp_folder()
    with private_settings(), mock.patch.dict(os.environ, RAY_TMPDIR=temp_folder):
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)  # Ray would refuse to declare more GPUs than it lists
        cluster = Cluster(shutdown_at_exit=False)
        try:
            head = {"num_cpus": 0, "include_dashboard": False, "_system_config": dict(_QUICK_DETECTION)}
            start_patiently(lambda: cluster.add_node(**head, **_NODE))
            for _ in range(gpu_nodes):
                add_gpu_node(cluster)
            yield cluster
        finally:
            cluster.shutdown()
            shutil.rmtree(temp_folder, ignore_errors=True)


def add_gpu_node(cluster: Cluster) -> Any:
    return start_patiently(lambda: cluster.add_node(num_cpus=1, num_gpus=1, **_NODE))
