"""Runs `scipy.optimize.minimize` on several problems in step, so that one call evaluates all of their costs.

SciPy's solvers call the cost function themselves, so each runs in a thread, which waits there for its answer.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult, minimize


def minimize_in_step(
    costs: Callable[[np.ndarray, list[int]], tuple[Iterable[float], np.ndarray]], starts: np.ndarray, **settings: Any
) -> list[OptimizeResult]:
    """What `minimize(..., **settings)` gives from each of the `starts`.

    `costs(points, places)` gives the cost and the gradient at each point, for the problems at those places among
    `starts`. It is called in the caller's thread.
    """
    # A solver sends its place with the point that it wants evaluated, or with None when it has finished.
    questions: SimpleQueue[tuple[int, np.ndarray | None]] = SimpleQueue()
    answers: list[SimpleQueue[tuple[float, np.ndarray] | None]] = [SimpleQueue() for _ in starts]

    def solve(place: int) -> OptimizeResult:
        def cost(point: np.ndarray) -> tuple[float, np.ndarray]:
            questions.put((place, point))
            if (answer := answers[place].get()) is None:
                raise CancelledError
            return answer

        try:
            return minimize(cost, starts[place], jac=True, **settings)
        finally:
            questions.put((place, None))

    with ThreadPoolExecutor(len(starts)) as pool:
        try:
            running = list(range(len(starts)))
            results = pool.map(solve, running)
            while True:
                points = dict(questions.get() for _ in running)
                if not (running := [place for place in running if points[place] is not None]):
                    return list(results)
                values, gradients = costs(np.array([points[place] for place in running]), running)
                for place, value, gradient in zip(running, values, gradients, strict=True):
                    answers[place].put((value, gradient))
        finally:
            # After an error or an interrupt here, the solvers would wait for ever.
            for waiting in answers:
                waiting.put(None)
