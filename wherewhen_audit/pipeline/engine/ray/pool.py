"""The model workers: started where there is room, and replaced when they or their nodes die."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from typing import Any

import ray
from ray.exceptions import ActorDiedError, RayActorError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from wherewhen_audit.allocation import thread_limit
from wherewhen_audit.errors import RunStoppedError
from wherewhen_audit.pipeline.engine.capacity import Node, gpu_shares, require_room, worker_slots
from wherewhen_audit.pipeline.engine.ray.worker import Greeting, HostFactory, Worker
from wherewhen_audit.pipeline.engine.work import Trouble
from wherewhen_audit.schemas.config import RunConfig

_SURVEY_SECONDS = 2.0
_THREADS_PER_GPU_WORKER = 2
_LOADING_DEATHS_PER_WORKER = 3


@dataclass(eq=False)
class Member:
    actor: Any
    loaded: ray.ObjectRef
    node_id: str | None  # known from the start on CPUs, and from the greeting on GPUs
    gpu_share: float
    greeting: Greeting | None = None
    busy: bool = False


def live_nodes() -> list[Node]:
    resources = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
    return [
        Node(node_id, *(int(amounts.get(name, 0)) for name in ("CPU", "GPU", "memory")))
        for node_id, amounts in sorted(resources.items())
    ]


def runs_on_gpus(config: RunConfig) -> bool:
    return config.device.startswith("cuda") or (config.device == "auto" and any(node.gpus for node in live_nodes()))


class Pool:
    def __init__(
        self, config: RunConfig, host_factory: Callable[[bool], HostFactory], note: Callable[[str], None]
    ) -> None:
        self.members: list[Member] = []
        self.devices: Counter[str] = Counter()  # the most workers of each kind that were there at once
        self._config, self._note = config, note
        self._actor_class: Any = ray.remote(Worker)
        self._loading_deaths = 0
        self.nodes = live_nodes()
        self.on_gpus = runs_on_gpus(config)
        self._make_host = host_factory(self.on_gpus)
        if not config.address:  # a cluster may grow
            require_room(self.nodes, config, self.on_gpus)
        self._survey()

    @property
    def wanted(self) -> int:
        """Never none on GPUs: an actor that waits for one makes an autoscaler add a node."""
        return self._config.workers or max(1, len(self.slots))

    @property
    def without_gpus(self) -> dict[str, Any]:
        """Options for a task or an actor. Ray leaves the GPUs in sight of one that has asked for none."""
        has_gpus = any(node.gpus for node in self.nodes)
        return {"runtime_env": {"env_vars": {"CUDA_VISIBLE_DEVICES": ""}}} if has_gpus else {}

    @property
    def memory_bytes_per_worker(self) -> float:
        return min((node.memory_bytes / count for node, count in Counter(self.slots).items()), default=float("inf"))

    def idle(self) -> Member | None:
        return next((member for member in self.members if member.greeting and not member.busy), None)

    def loading(self) -> dict[ray.ObjectRef, Member]:
        return {member.loaded: member for member in self.members if not member.greeting}

    def tend(self, items_left: int) -> None:
        """Follow the nodes that have joined or left, starting no more workers than there are clips."""
        if time.monotonic() > self._surveyed + _SURVEY_SECONDS:
            self._survey()
        missing = min(self.wanted, items_left) - len(self.members)
        if missing <= 0:
            return
        if self.on_gpus:
            shares = gpu_shares(self.wanted, sum(node.gpus for node in self.nodes), self._config.gpus_per_worker)
            vacant_shares = Counter(shares) - Counter(member.gpu_share for member in self.members)
            for share in list(vacant_shares.elements())[:missing]:
                self._start(None, _THREADS_PER_GPU_WORKER, num_gpus=share)
            return
        planned = Counter(self.slots)
        present = Counter(member.node_id for member in self.members)
        vacant = [node for node, count in planned.items() for _ in range(count - present[node.node_id])]
        for node in vacant[:missing]:
            pinned = NodeAffinitySchedulingStrategy(node.node_id, soft=False)
            self._start(
                node.node_id, max(1, node.cores // planned[node]), scheduling_strategy=pinned, **self.without_gpus
            )

    def greet(self, member: Member) -> None:
        """Call when `member.loaded` is ready."""
        try:
            answer = ray.get(member.loaded)
        except RayError as error:
            self._failed_to_load(member, error)
            return
        if isinstance(answer, Trouble):
            raise RunStoppedError(answer.message)
        if answer.version != (version := metadata.version("wherewhen-audit")):
            raise RunStoppedError(f"A worker has wherewhen-audit {answer.version}. Install {version} on every node.")
        if self.on_gpus and answer.device.startswith("CPU") and answer.device not in self.devices:
            self._note("A worker was given a GPU that its PyTorch cannot use, so it runs on the CPU.")
        member.greeting, member.node_id = answer, answer.node_id
        self._loading_deaths = 0
        self.devices |= Counter(other.greeting.device for other in self.members if other.greeting)

    def lost_with_node(self, member: Member, error: RayError) -> bool:
        """Whether the error came from outside the worker's process."""
        self._survey()
        died_alone = isinstance(error, ActorDiedError) and not error.preempted
        return not died_alone or member.node_id not in (None, *(node.node_id for node in self.nodes))

    def dismiss(self, member: Member) -> None:
        if member in self.members:
            self.members.remove(member)
            ray.kill(member.actor)

    def close(self) -> None:
        for member in list(self.members):
            self.dismiss(member)

    def _survey(self) -> None:
        self.nodes = live_nodes()
        self.slots = worker_slots(self.nodes, self._config, self.on_gpus)
        self._surveyed = time.monotonic()
        alive = {None, *(node.node_id for node in self.nodes)}
        for member in [member for member in self.members if member.node_id not in alive and not member.busy]:
            self.dismiss(member)

    def _start(self, node_id: str | None, threads: int, **placement: Any) -> None:
        # An actor keeps its CPUs for life. If it reserved any, there might be none left to decode with.
        actor = self._actor_class.options(num_cpus=0, max_restarts=0, **placement).remote()
        loaded = actor.load.remote(self._make_host, min(threads, thread_limit() or threads))
        self.members.append(Member(actor, loaded, node_id, placement.get("num_gpus", 0)))

    def _failed_to_load(self, member: Member, error: RayError) -> None:
        self.dismiss(member)
        if isinstance(error, RayTaskError) or (isinstance(error, RayActorError) and error.actor_init_failed):
            raise RunStoppedError(
                f"A worker cannot start: {str(error).strip().splitlines()[-1]}. Every node needs wherewhen-audit and "
                "the packages that the model imports."
            )
        if not self.lost_with_node(member, error):
            self._loading_deaths += 1
        if self._loading_deaths > _LOADING_DEATHS_PER_WORKER * self.wanted:
            raise RunStoppedError(
                f"Workers died {self._loading_deaths} times in a row while loading the model. If memory is short, "
                "lower --workers or ask for more."
            )
