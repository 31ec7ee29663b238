"""Sending the package's parallel work to a dask.distributed scheduler."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import joblib

from idealobserver.core.errors import InputError


@contextmanager
def cluster(address: str, *, timeout: float = 5.0, wait: float = 60.0) -> Iterator[None]:
    """Run the parallel work of this block on the workers of a scheduler that is already running.

    The scheduler is that of ``dask.distributed``, which the ``cluster`` extra installs. On one computer you
    need none: give the analysis ``jobs`` instead.

    Parameters
    ----------
    address : str
        Such as ``tcp://host:8786``. The scheduler and its workers run whatever they are sent, and they see
        the data, so use only your own.
    timeout, wait : float
        Seconds for the scheduler to answer, and for its first worker to arrive.

    Examples
    --------
    >>> import idealobserver as ido
    >>> with ido.cluster("tcp://host:8786"):  # doctest: +SKIP
    ...     result = ido.credit("trials.csv", features="band_*", response="choice")
    """
    try:
        distributed = import_module("distributed")
    except ImportError as error:
        raise InputError('A cluster needs dask. Install the extra: `pip install ".[cluster]"`.') from error
    if not address.strip():  # dask would start a cluster of its own
        raise InputError("The cluster's address is empty. Give the scheduler's, such as tcp://host:8786.")
    try:
        with ThreadPoolExecutor(1) as thread:  # a notebook's own thread already runs an event loop
            thread.submit(asyncio.run, asyncio.wait_for(_greet(distributed, address), timeout)).result()
        client = distributed.Client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No scheduler answers at `{address}`. Start one, and give the address that it prints, such as "
            "tcp://host:8786."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=wait)
        except TimeoutError as error:
            raise InputError(
                f"The scheduler at `{address}` has no workers after {wait:g} s. Start some."
            ) from error
        with joblib.parallel_config("dask", client=client, n_jobs=-1):
            yield


async def _greet(distributed: Any, address: str) -> None:
    """Connect once. dask's own timeout does not cover a port that accepts and then says nothing."""
    security = distributed.Security().get_connection_args("client")
    await (await distributed.comm.connect(address, **security)).close()
