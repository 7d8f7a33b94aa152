"""How many workers a set of nodes can hold, and how many clips a batch should have."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from wherewhen_audit.errors import AuditError
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.model_card import Sampling

LARGEST_BATCH = 32  # more gains little, and an interruption loses the batches in flight

_CPU_WORKER_BYTES = 4 * 2**30
_EMPTY_WORKER_BYTES = 256 * 2**20
_CORES_PER_CPU_WORKER = 4
_BATCH_PIXELS = 8 * 8 * 112 * 112  # a CPU gains nothing from more
_BYTES_PER_PIXEL = 8000  # activations and gradients of a large video transformer


@dataclass(frozen=True)
class Node:
    node_id: str
    cores: int
    gpus: int
    memory_bytes: int


def worker_slots(nodes: Sequence[Node], config: RunConfig, on_gpus: bool) -> list[Node]:
    """A node for each worker that fits."""
    if on_gpus:
        per_gpu = math.floor(1 / config.gpus_per_worker + 1e-6)
        return [node for node in nodes for _ in range(node.gpus * per_gpu)][: config.workers]
    nodes = [node for node in nodes if node.cores]
    if config.workers is None:
        return [node for node in nodes for _ in range(_cpu_workers(node))]
    by_load = sorted((n / node.cores, node.node_id, node) for node in nodes for n in range(config.workers))
    return [node for *_, node in by_load[: config.workers]]


def gpu_shares(workers: int, gpus: int, least_share: float) -> list[float]:
    """What each worker asks for. Ray fills one GPU before the next, so they ask for as much as leaves none idle."""
    per_gpu = math.ceil(workers / max(1, gpus))
    if not gpus or 1 / per_gpu < least_share:
        return [least_share] * workers
    alone = workers if per_gpu == 1 else (gpus * per_gpu - workers) // (per_gpu - 1)
    return [1.0] * alone + [math.floor(1e4 / per_gpu) / 1e4] * (workers - alone)  # Ray counts to four decimals


def require_room(nodes: Sequence[Node], config: RunConfig, on_gpus: bool) -> None:
    if config.workers is None:
        return
    if on_gpus and config.workers > (room := len(worker_slots(nodes, config, on_gpus))):
        raise AuditError(f"--workers {config.workers}: the GPUs here hold {room}. Lower it, or --gpus-per-worker.")
    if config.workers > max(1, room := sum(node.memory_bytes for node in nodes) // _EMPTY_WORKER_BYTES):
        raise AuditError(f"--workers {config.workers}: the memory here holds {room} at the very most. Lower it.")


def first_batch_size(sampling: Sampling, needs_gradients: bool, memory_bytes_per_worker: float) -> int:
    """Depends on no measurement, so that a CPU run forms the same batches every time."""
    pixels = min(_BATCH_PIXELS, memory_bytes_per_worker / _BYTES_PER_PIXEL * (1 if needs_gradients else 4))
    return max(1, min(LARGEST_BATCH, int(pixels / (sampling.num_frames * math.prod(sampling.frame_size)))))


def _cpu_workers(node: Node) -> int:
    """Few threads each: a worker's threads wait for one another whenever a decoder takes one's core."""
    by_cores = max(min(node.cores, 2), node.cores // _CORES_PER_CPU_WORKER)
    return max(1, min(by_cores, node.memory_bytes // _CPU_WORKER_BYTES))
