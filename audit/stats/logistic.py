"""Logistic regression without an intercept."""

from typing import Any

import numpy as np
import scipy.optimize
import scipy.special

from audit.simd import Flags, Floats


def fit_logistic(
    design: Any, outcome: Flags, weights: Floats, penalty: float, at_least: float | None = None
) -> Floats:
    """The coefficients that minimize the weighted log-loss plus `penalty` times half their squared length."""
    signs = np.where(outcome, 1.0, -1.0)

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        margins = signs * (design @ coefficients)
        slope = design.T @ (weights * signs * scipy.special.expit(-margins))
        value = weights @ np.logaddexp(0, -margins) + penalty / 2 * coefficients @ coefficients
        return value, penalty * coefficients - slope

    bounds = None if at_least is None else scipy.optimize.Bounds(at_least)
    start, options = np.zeros(design.shape[1]), {"maxiter": 150, "ftol": 1e-7, "gtol": 1e-9}
    return np.asarray(
        scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    )
