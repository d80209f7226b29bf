"""Model runners in other processes: one for each device, or the workers of a Dask cluster."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from kdviz import __version__
from kdviz.entropy.result import ignore_progress
from kdviz.errors import KdvizError
from kdviz.measure.tasks import MAPS_PER_CPU_TASK, MAPS_PER_GPU_TASK, Task
from kdviz.networks.names import ModelName
from kdviz.study.results import ResultBatch

if TYPE_CHECKING:
    from multiprocessing.queues import SimpleQueue

    from kdviz.measure.runner import ModelRunner

CONNECT_WITHIN = 15  # seconds

_one_at_a_time = threading.Lock()  # a Dask worker has several threads, and one runner
_own_device: list[str] = []


@dataclass(frozen=True)
class WorkerPool:
    """`room` gives how many tasks may be submitted at once. Each has up to `group_size` maps.

    `where` names the devices or the cluster, for the user.
    """

    executor: Executor
    room: Callable[[], int]
    group_size: int
    device: str | None
    allowed: tuple[ModelName, ...]
    where: str

    def submit(self, task: Task) -> Future[ResultBatch]:
        try:
            return self.executor.submit(_run, task, self.device, self.allowed, __version__)
        except RuntimeError as error:
            raise _lost(error) from None

    def result(self, future: Future[ResultBatch]) -> ResultBatch:
        try:
            return future.result()
        except KdvizError:
            raise
        except Exception as error:  # whatever killed the worker, or cut it off
            raise _lost(error) from None


@contextmanager
def on_devices(names: Sequence[str], allowed: Sequence[ModelName]) -> Iterator[WorkerPool]:
    from kdviz.networks.devices import listed_devices

    devices, context = listed_devices(names), multiprocessing.get_context("spawn")
    unclaimed: SimpleQueue[str] = context.SimpleQueue()
    for device in devices:
        unclaimed.put(device)
    pool = ProcessPoolExecutor(len(devices), context, _claim, (unclaimed, len(devices)))
    group_size = MAPS_PER_CPU_TASK if "cpu" in devices else MAPS_PER_GPU_TASK
    try:
        yield WorkerPool(
            pool, lambda: 2 * len(devices), group_size, None, tuple(allowed), ", ".join(devices)
        )
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def on_cluster(
    address: str, device: str | None, allowed: Sequence[ModelName]
) -> Iterator[WorkerPool]:
    """Dask hands a lost worker's tasks to another, and waits where none has started yet."""
    try:
        from distributed import Client
    except ImportError:
        raise KdvizError("--scheduler needs Dask: pip install 'kdviz[dask]'") from None
    try:
        client = Client(address, timeout=CONNECT_WITHIN, set_as_default=False)
    except Exception as error:  # another kind of server can make the handshake fail in any way
        raise KdvizError(
            f"No Dask scheduler answers at {address}: {str(error) or type(error).__name__}"
        ) from None

    def room() -> int:
        try:
            return 2 * max(1, len(client.nthreads()))
        except OSError as error:
            raise _lost(error) from None

    with client:
        group_size = MAPS_PER_CPU_TASK if device == "cpu" else MAPS_PER_GPU_TASK
        yield WorkerPool(
            client.get_executor(pure=False),
            room,
            group_size,
            device,
            tuple(allowed),
            f"the workers of {address}",
        )


def _claim(unclaimed: "SimpleQueue[str]", workers: int) -> None:
    import torch

    def follow_parent() -> None:  # or a killed run would leave its GPUs taken
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    _own_device.append(unclaimed.get())
    torch.set_num_threads(max(1, torch.get_num_threads() // workers))
    threading.Thread(target=follow_parent, daemon=True).start()


def _run(
    task: Task, device: str | None, allowed: tuple[ModelName, ...], version: str
) -> ResultBatch:
    if version != __version__:
        raise KdvizError(f"A worker has kdviz {__version__}, not {version}. Install the same.")
    with _one_at_a_time:
        return _runner(next(iter(_own_device), device), allowed).run(task, ignore_progress)


@cache
def _runner(device: str | None, allowed: tuple[ModelName, ...]) -> "ModelRunner":
    from kdviz.measure.runner import ModelRunner

    return ModelRunner(device, allowed)


def _lost(error: Exception) -> KdvizError:
    return KdvizError(
        f"The workers stopped ({type(error).__name__}: {error}). They need kdviz, and the study's "
        "files under the same paths. Every finished map is stored: run the command again."
    )
