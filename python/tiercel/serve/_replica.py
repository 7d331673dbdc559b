"""The deployment that holds a model."""

import asyncio
from pathlib import Path

from ray import serve

import tiercel
from tiercel.serve._batching import Job, Outcome, run_all
from tiercel.serve._settings import Settings


class Replica:
    def __init__(self, path: Path, max_batch: int, settings: Settings) -> None:
        model = tiercel.load(
            path,
            device=settings.device,
            precision=settings.precision,
            threads=settings.threads,
            host_memory_limit=settings.memory_limit,
        )
        self._session = model.session()
        # The gateway has given up by then, and an endless run must not hold the replica.
        self._session.timeout = settings.timeout
        self._device_error: tiercel.DeviceError | None = None
        self._run_batch.set_max_batch_size(max_batch)
        self._run_batch.set_batch_wait_timeout_s(settings.batch_wait)

    async def __call__(self, job: Job) -> Outcome:
        outcome = await self._run_batch(job)
        if isinstance(outcome, tiercel.DeviceError):
            self._device_error = outcome
        return outcome

    @serve.batch
    async def _run_batch(self, jobs: list[Job]) -> list[Outcome]:
        return await asyncio.to_thread(run_all, self._session, jobs)

    async def check_health(self) -> None:
        """A process cannot use a GPU again after a fault, so Serve must replace this one."""
        if self._device_error is not None:
            raise self._device_error
