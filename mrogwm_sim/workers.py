"""Run independent jobs in worker processes or on a Ray cluster, with a progress bar."""

import importlib.util
import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

from tqdm import tqdm

from mrogwm_core.devices import use_one_thread
from mrogwm_core.errors import InputError, require

Job = TypeVar("Job")
Result = TypeVar("Result")


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker at once, and silently
    use_one_thread()


def run_jobs(
    work: Callable[[Job], Result],
    jobs: Sequence[Job],
    workers: int,
    title: str,
    ray_address: str | None = None,
) -> Iterator[Result]:
    """Results in the order of `jobs`. Each worker uses one core."""
    if ray_address:
        yield from tqdm(_on_ray(work, jobs, ray_address), title, len(jobs))
    elif workers == 1:
        use_one_thread()
        yield from tqdm(map(work, jobs), title, len(jobs))
    else:
        context = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(workers, context, _start_worker) as pool:
            yield from tqdm(pool.map(work, jobs), title, len(jobs))


def _on_ray(work: Callable[[Job], Result], jobs: Sequence[Job], address: str) -> Iterator[Result]:
    require(importlib.util.find_spec("ray"), "A cluster needs Ray: install the `ray` extra.")
    ray = importlib.import_module("ray")

    @ray.remote(num_cpus=1)
    def remote(job: Job) -> Result:
        use_one_thread()
        return work(job)

    with ray.init(address, log_to_driver=False):
        # A few jobs ahead per core, so that results do not pile up in the cluster's memory.
        ahead = 4 * int(ray.cluster_resources().get("CPU", 1))
        pending: deque[Any] = deque()
        try:
            for job in jobs:
                pending.append(remote.remote(job))
                if len(pending) > ahead:
                    yield ray.get(pending.popleft())
            while pending:
                yield ray.get(pending.popleft())
        except InputError as error:  # Ray's copy carries a traceback in its message
            raise getattr(error, "cause", error) from None
