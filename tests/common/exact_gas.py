"""Exact solutions for a gas that reacts, cools or is viscous. Temperature is pressure over density."""

import numpy as np


def runge_kutta(rate, start, points):
    """The classical fourth-order method for dy/dx = rate(y), from each point to the next."""
    values = [np.asarray(start, float)]
    for h in np.diff(points):
        y = values[-1]
        a = rate(y)
        b = rate(y + h / 2 * a)
        c = rate(y + h / 2 * b)
        values.append(y + h / 6 * (a + 2 * b + 2 * c + rate(y + h * c)))
    return np.array(values)


class Detonation:
    """A Chapman-Jouguet wave that runs to the right, into gas at rest with unit density and pressure."""

    gamma, q, activation, k = 1.2, 50, 25, 35.955585
    speed = np.sqrt(gamma + (gamma**2 - 1) * q / 2) + np.sqrt((gamma**2 - 1) * q / 2)

    def state(self, fuel):
        """Density, velocity and pressure, on the Rayleigh line (Fickett and Davis 1979)."""
        g, square = self.gamma, self.speed**2
        volume = (g * (1 + square) - (square - g) * np.sqrt(np.maximum(fuel, 0))) / ((g + 1) * square)
        return 1 / volume, self.speed * (1 - volume), 1 + square * (1 - volume)

    def fuel(self, behind):
        def rate(fuel):
            density, _, pressure = self.state(fuel)
            return -self.k * fuel * np.exp(-self.activation * density / pressure) * density / self.speed

        points = np.linspace(0, 40, 4001)
        return np.interp(behind, points, runge_kutta(rate, 1, points))

    def initial(self, front):
        def field(n, ahead):
            return lambda x, *_: np.where(x < front, (*self.state(f := self.fuel(front - x)), f)[n], ahead)

        names = {"density": 1, "velocity_x": 0, "pressure": 1, "fuel": 1}
        return {f"initial__{name}": field(n, ahead) for n, (name, ahead) in enumerate(names.items())}


class BeckerShock:
    """It stands still, at a Prandtl number of 3/4 (Becker 1922). The gas comes in at unit density and speed."""

    def __init__(self, mach, viscosity, gamma=1.4):
        self.gamma, self.last = gamma, (gamma - 1 + 2 / mach**2) / (gamma + 1)
        self.enthalpy = 1 / 2 + 1 / ((gamma - 1) * mach**2)
        self.width = 8 * gamma * viscosity / (3 * (gamma + 1))
        self.conductivity = 4 / 3 * viscosity * gamma / (gamma - 1)

    def velocity(self, x):
        """It is midway at x = 0."""
        low, high, last = np.full_like(x, self.last), np.ones_like(x), self.last
        for _ in range(48):
            u, half = (low + high) / 2, (1 - last) / 2
            beyond = self.width / (1 - last) * (np.log((1 - u) / half) - last * np.log((u - last) / half)) > x
            low, high = np.where(beyond, u, low), np.where(beyond, high, u)
        return u

    def density(self, x):
        return 1 / self.velocity(x)

    def pressure(self, x):
        u = self.velocity(x)
        return (self.gamma - 1) / self.gamma * (self.enthalpy - u * u / 2) / u


def cell_means(function, cells, axes="x"):
    """Over the leaves, which are squares or cubes, by Gauss's rule with three points."""
    points, weights = np.polynomial.legendre.leggauss(3)
    total, width = 0, cells["volume"] ** (1 / len(axes))
    for index in np.ndindex(*[3] * len(axes)):
        at = (cells[axis] + points[n] * width / 2 for axis, n in zip(axes, index, strict=True))
        total = total + np.prod(weights[list(index)] / 2) * function(*at)
    return total
