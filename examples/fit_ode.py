"""Find the four rates of a predator and prey model from noisy counts, with SciPy's optimizer.

There are 4 parameters and 42 residuals. So the Jacobian takes 4 passes in forward mode, where
reverse mode would take 42, and would have to keep every step of the solver.
"""

import numpy as np
from scipy.optimize import least_squares

import minigrad as mg

TRUE_RATES = [1.1, 0.4, 0.4, 0.1]
STEP, STEPS = 0.4, 20


def slope(animals, rates):
    """Lotka and Volterra's equations: prey breed and are eaten; predators starve and feed."""
    signs = animals.new_tensor([1, -1])
    return signs * animals * (rates[0::2] - rates[1::2] * animals.flip(0))


def solve(rates):
    """The numbers of prey and predators over time, by the midpoint rule."""
    path = [rates.new_tensor([6, 2])]
    for _ in range(STEPS):
        middle = path[-1] + STEP / 2 * slope(path[-1], rates)
        path.append(path[-1] + STEP * slope(middle, rates))
    return mg.stack(path)


def on_arrays(function):
    """SciPy speaks NumPy."""
    return lambda rates: function(mg.tensor(rates, dtype=mg.float32)).numpy().astype(float)


def main():
    mg.manual_seed(0)
    counts = solve(mg.tensor(TRUE_RATES)) + 0.05 * mg.randn(STEPS + 1, 2)

    def residuals(rates):
        return (solve(rates) - counts).flatten()

    guess = [1.0, 0.5, 0.5, 0.15]
    fit = least_squares(
        on_arrays(residuals), guess, on_arrays(mg.func.jacfwd(residuals)), ftol=1e-4
    )
    print(f"true rates   {np.array(TRUE_RATES)}")
    print(f"fitted rates {fit.x.round(3)}, after {fit.njev} Jacobians")
    return fit.x


if __name__ == "__main__":
    main()
