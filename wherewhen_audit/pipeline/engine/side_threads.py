"""Threads that work beside the caller's, and leave its process as it was."""

import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

import torch

from wherewhen_audit.models.devices import CPU
from wherewhen_audit.models.precision import arithmetic
from wherewhen_audit.models.scorer import abandoned


@contextmanager
def side_threads(count: int, cores_each: int) -> Iterator[Executor]:
    def start() -> None:
        abandoned.set(has_ended)
        torch.get_num_threads()  # a thread's first call would undo the next
        torch.set_num_threads(cores_each)

    own_cores, has_ended = torch.get_num_threads(), threading.Event()
    threads = ThreadPoolExecutor(count, initializer=start)
    with arithmetic(CPU, "float32"):  # its switches are the whole process's, so the threads must find them set
        try:
            yield threads
        finally:
            has_ended.set()
            threads.shutdown(cancel_futures=True)
            if own_cores != cores_each:
                torch.set_num_threads(own_cores)  # which the caller's later threads start from
