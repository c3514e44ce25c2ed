"""The tiles of a count on a Dask cluster. Every worker must see the imagery at the same path."""

import itertools
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from msdetect.core.errors import InputError, import_extra
from msdetect.core.model import Model
from msdetect.counting.runtime import choose_device, open_runtime
from msdetect.counting.scan import Runner, Scan, Scanned

_STRIPS_PER_WORKER = 4
_MOST_ROWS = 8  # Each strip decodes its overlap with the next again, so strips are tall where there are enough.
_CONNECT_SECONDS = 15


@contextmanager
def connected(address: str) -> Iterator[Any]:
    distributed = import_extra("distributed")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}. Start one, or leave out --scheduler.") from error
    with client:
        yield client


def cluster_runner(client: Any, model: Model, device: str) -> Runner:
    # A task, unlike scattered data, is computed again if the worker that holds it dies.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        remote_model = client.submit(_same, model, key=f"model-{model.id}")

    def run(scan: Scan, indices: Sequence[int]) -> Iterator[Scanned]:
        columns = scan.tiling.columns
        wanted = _STRIPS_PER_WORKER * max(1, len(client.nthreads()))
        rows = min(_MOST_ROWS, max(1, len(scan.tiling) // columns // wanted))
        strips = [list(strip) for _, strip in itertools.groupby(indices, lambda index: index // (columns * rows))]
        jobs = [client.submit(_run_strip, scan, strip, remote_model, device, pure=False) for strip in strips]
        while jobs:
            yield from jobs.pop(0).result()

    return run


def _same(model: Model) -> Model:
    return model


def _run_strip(scan: Scan, indices: list[int], model: Model, device: str) -> list[Scanned]:
    return list(scan.run(indices, open_runtime(model, choose_device(device))))
