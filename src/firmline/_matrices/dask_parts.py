"""Parts as Dask tasks.

Nothing is held between passes, unless the caller has persisted it. So the data may exceed the
workers' memory, and a lost worker costs only the tasks that it was running.
"""

import warnings
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, Generic
from uuid import uuid4

from dask.base import persist
from dask.delayed import Delayed, delayed

from firmline._matrices.parts import Other, Part

_FAN_IN = 8


class DaskParts(Generic[Part]):
    """`steps` turn each task's value into a part. They run in one task with the pass's work."""

    def __init__(
        self,
        tasks: Sequence[Delayed],
        steps: tuple[Callable[[Any], Any] | None, ...] = (),
        shared: tuple[Delayed, ...] = (),
    ) -> None:
        self._tasks, self._steps, self._shared = tasks, steps, shared

    def __len__(self) -> int:
        return len(self._tasks)

    def map(self, work: Callable[[Part], Other | None]) -> "DaskParts[Other]":
        return DaskParts(self._tasks, (*self._steps, work), self._shared)

    def beside(self, shared: Other) -> "DaskParts[tuple[Part, Other]]":
        # Dask looks inside a bare tuple, and would call one that starts with a function.
        [sealed] = sent_once([partial(_same, shared)])
        return DaskParts(self._tasks, (*self._steps, None), (*self._shared, sealed))

    def reduce(
        self, work: Callable[[Part], Other], combine: Callable[[Other, Other], Other]
    ) -> Other:
        run = partial(_run, (*self._steps, work))
        results = _tasks("firmline-pass", run, [(task, *self._shared) for task in self._tasks])
        while len(results) > 1:
            groups = [results[i : i + _FAN_IN] for i in range(0, len(results), _FAN_IN)]
            results = _tasks("firmline-merge", partial(_merge, combine), groups)
        result = results[0].compute()
        if result is None:
            raise ValueError("X has no rows, or none with a weight above zero.")
        return result


def sent_once(values: Sequence[Any]) -> list[Delayed]:
    """Unlike scattered data, these stay known to the scheduler if a worker is lost."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return list(
            persist(*(delayed(partial(_same, value), traverse=False)() for value in values))
        )


def _tasks(
    name: str, function: Callable[..., Any], calls: Sequence[Sequence[Delayed]]
) -> list[Delayed]:
    lazy, group = delayed(function, traverse=False), f"{name}-{uuid4().hex}"
    return [lazy(*arguments, dask_key_name=(group, i)) for i, arguments in enumerate(calls)]


def _same(value: Other) -> Other:
    return value


def _run(steps: Sequence[Callable[[Any], Any] | None], part: Any, *shared: Any) -> Any:
    """A step of None puts the next shared value beside the part."""
    values = iter(shared)
    for step in steps:
        if part is None:
            break
        part = (part, next(values)()) if step is None else step(part)
    return part


def _merge(combine: Callable[[Other, Other], Other], *results: Other | None) -> Other | None:
    present = [result for result in results if result is not None]
    return reduce(combine, present) if present else None
