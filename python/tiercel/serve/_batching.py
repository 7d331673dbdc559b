"""Runs several requests as one, joined along dimension 0."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

import tiercel

Outcome = dict[str, np.ndarray] | tiercel.Error


class Job(NamedTuple):
    inputs: dict[str, np.ndarray]
    outputs: tuple[str, ...]  # Empty means all.


def has_rows(model: tiercel.Model) -> bool:
    """Whether the model's shapes allow joining requests. Its rows may still affect each other."""
    shapes = [value.shape for value in (*model.inputs, *model.outputs) if not value.may_be_left_out]
    return all(shape is None or (shape and not isinstance(shape[0], int)) for shape in shapes)


def _rows(job: Job) -> int | None:
    counts = {len(array) if array.ndim else None for array in job.inputs.values()}
    return counts.pop() if len(counts) == 1 else None


def _kind(job: Job) -> Hashable:
    """Equal for jobs that can be joined."""
    if _rows(job) is None:
        return object()
    return job.outputs, frozenset((name, a.dtype, a.shape[1:]) for name, a in job.inputs.items())


def _run(session: tiercel.Session, job: Job) -> Outcome:
    try:
        return session.run(job.inputs, job.outputs or None)
    except tiercel.Error as error:
        return error


def _run_joined(session: tiercel.Session, jobs: Sequence[Job]) -> list[Outcome] | None:
    rows = np.array([_rows(job) for job in jobs])
    inputs = {name: np.concatenate([job.inputs[name] for job in jobs]) for name in jobs[0].inputs}
    joined = _run(session, Job(inputs, jobs[0].outputs))
    if isinstance(joined, tiercel.Error) or any(
        a.shape[:1] != (rows.sum(),) for a in joined.values()
    ):
        return None
    return [
        {name: array[end - count : end] for name, array in joined.items()}
        for count, end in zip(rows, rows.cumsum(), strict=True)
    ]


def run_all(session: tiercel.Session, jobs: Sequence[Job]) -> list[Outcome]:
    """Returns each job's results or its error. No job fails because of another."""
    groups = defaultdict(list)
    for index, job in enumerate(jobs):
        groups[_kind(job)].append(index)
    outcomes: dict[int, Outcome] = {}
    for indices in groups.values():
        group = [jobs[index] for index in indices]
        joined = _run_joined(session, group) if len(group) > 1 else None
        outcomes.update(zip(indices, joined or [_run(session, job) for job in group], strict=True))
    return [outcomes[index] for index in range(len(jobs))]
