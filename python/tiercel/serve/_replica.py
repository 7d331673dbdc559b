"""The deployment that holds a model. The native server's queue decodes, batches and answers."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import tiercel
from tiercel import _native
from tiercel.serve._settings import Answer, Settings


def most_requests(options: _native.ServeOptions) -> int:
    """In one replica. The next batch gathers while one runs."""
    return min(2 * options.batch_limit, options.max_queue)


class Replica:
    def __init__(self, name: str, settings: Settings) -> None:
        options = settings.options()
        self._model = _native.ServedModel(name, settings.models[name], options)
        self._waiters = ThreadPoolExecutor(most_requests(options))

    async def __call__(self, body: bytes, json_length: str) -> Answer:
        job = _native.Job(self._model, body, json_length)
        try:
            return await asyncio.wrap_future(self._waiters.submit(job.wait))
        except asyncio.CancelledError:
            job.cancel()
            raise

    async def check_health(self) -> None:
        """A process cannot use a GPU again after a fault, so Serve must replace this one."""
        if not self._model.is_ready:
            raise tiercel.DeviceError("the model's device or file has failed")
