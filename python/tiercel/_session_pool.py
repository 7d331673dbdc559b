"""The sessions behind `Model.run`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from tiercel._errors import OutOfMemoryError
from tiercel._session import Session

_Result = TypeVar("_Result")

# Beyond one for the next call and one for each call in progress, a few small sessions are kept, so
# that threads which take turns at a small model do not plan again and again.
_MOST_SPARE_SESSIONS = 4
_MOST_SPARE_BYTES = 32 << 20


class SessionPool:
    """Gives each call a session, and frees those that a burst of calls leaves idle.

    It needs no lock, which a fork could leave held: each step on a list is atomic.
    """

    def __init__(self) -> None:
        # Each with the size of its arena. The one that was used last is at the end.
        self._idle: list[tuple[Session, int]] = []
        self._calls: list[None] = []  # An entry for each call in progress.

    def run(
        self, make_session: Callable[[], Session], work: Callable[[Session], _Result]
    ) -> _Result:
        """Calls `work`, perhaps twice, with an idle session or else a new one."""
        try:
            (session, _), is_new = self._idle.pop(), False
        except IndexError:
            session, is_new = make_session(), True
        self._calls.append(None)
        try:
            try:
                return work(session)
            except OutOfMemoryError:
                if is_new and not self._idle:
                    raise
            # What earlier runs left must not be why this one fails.
            self.clear()
            session.release_memory()
            return work(session)
        finally:
            self._calls.pop()
            if self._idle or self._calls:
                self._idle.append((session, session.arena_bytes))
                self._trim()
            else:
                # Alone, it is not spare. Asking for its size would slow a tiny model, so it counts
                # as large.
                self._idle.append((session, _MOST_SPARE_BYTES + 1))

    def clear(self) -> None:
        self._idle.clear()

    def _trim(self) -> None:
        while spare := self._idle[: -1 - len(self._calls)]:
            few = len(spare) <= _MOST_SPARE_SESSIONS
            if few and sum(size for _, size in spare) <= _MOST_SPARE_BYTES:
                return
            del self._idle[:1]
