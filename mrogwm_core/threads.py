"""Our batches are small, and libraries' own thread pools only fight over the cores."""

import torch
from threadpoolctl import threadpool_limits


def use_one_thread() -> None:
    torch.set_num_threads(1)
    threadpool_limits(1)
