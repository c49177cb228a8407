import threading

import numpy as np
import pytest
from scipy.optimize import minimize, rosen, rosen_der

from trynext.solvers.lockstep import minimize_in_step

STARTS = np.array([[-1.2, 1.0], [1.0, 1.0], [3.0, -2.0]])


def test_each_solver_takes_the_steps_that_it_takes_alone_and_shares_its_calls():
    calls = []

    def costs(points, places):
        calls.append((places, threading.current_thread()))
        return list(map(rosen, points)), np.array(list(map(rosen_der, points)))

    together = minimize_in_step(costs, STARTS, method="L-BFGS-B")
    alone = [minimize(rosen, start, jac=rosen_der, method="L-BFGS-B") for start in STARTS]
    assert [(*each.x, each.nit) for each in together] == [(*each.x, each.nit) for each in alone]
    assert len(calls) == max(each.nfev for each in alone)
    assert [places for places, _ in calls[:2]] == [[0, 1, 2], [0, 2]]
    assert {thread for _, thread in calls} == {threading.current_thread()}


@pytest.mark.parametrize(("method", "error"), [("L-BFGS-B", KeyboardInterrupt), ("no such method", ValueError)])
def test_an_interrupt_or_a_solvers_error_reaches_the_caller_and_leaves_no_thread(method, error):
    def costs(points, places):
        raise KeyboardInterrupt

    before = set(threading.enumerate())
    with pytest.raises(error):
        minimize_in_step(costs, STARTS, method=method)
    assert set(threading.enumerate()) <= before
