"""Run independent jobs in worker processes, with a progress bar."""

import multiprocessing
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

from tqdm import tqdm

from mrogwm_core.devices import use_one_thread

Job = TypeVar("Job")
Result = TypeVar("Result")


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker at once, and silently
    use_one_thread()


def run_jobs(
    work: Callable[[Job], Result], jobs: Sequence[Job], workers: int, title: str
) -> Iterator[Result]:
    """Results in the order of `jobs`. Each worker uses one core."""
    if workers == 1:
        use_one_thread()
        yield from tqdm(map(work, jobs), title, len(jobs))
        return
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker) as pool:
        yield from tqdm(pool.map(work, jobs), title, len(jobs))
