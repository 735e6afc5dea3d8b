"""What a state does to surfaces that no face stands for: a solid's wall, and the sides of a wedge about an axis.

Both follow from `flux` and `reflect`. The fields that a mirror reverses are the components of a vector, and the flux
that is left in them when that vector lies along the mirror is the pressure.
"""

import taichi as ti

from solvers.subclassing import offers
from solvers.system import Part
from solvers.types import Point, Real, State, Static


class Stress(Part):
    @ti.func
    def odd(self, axis: Static) -> State:
        """1 for each field that a mirror across an axis reverses, and else 0."""
        return ti.select(self.system.reflect(ti.Vector([1.0] * len(self.system.fields)), axis) < 0, 1.0, 0.0)

    @ti.func
    def pressure(self, w: State, axis: Static) -> State:
        odd = self.odd(axis) > 0
        return ti.select(odd, self.system.flux(ti.select(odd, 0.0, w), axis), 0.0)

    @ti.func
    def hoop(self, w: State) -> State:
        """The flux of radial momentum along the curved directions, which pushes outwards.

        On the globe it is that of the northward momentum, and the eastward one turns with the meridians.
        """
        if ti.static(self.system.domain.geographic):
            stress = self.pressure(w, 1)
            stress[1:3] += w[0] * w[1] * ti.Vector([-w[2], w[1]])
            return stress
        elif ti.static(offers(self.system.equations, "hoop_stress")):
            return self.system.hoop_stress(w)
        else:
            stress = self.pressure(w, 0)
            if ti.static(self.system.domain.swirl):
                stress[1] += w[0] * w[self.system.domain.swirl] ** 2
            return stress

    @ti.func
    def fastest(self, w: State, axis: Static) -> Real:
        slow, fast = self.system.wave_speeds(w, axis)
        return ti.max(-slow, fast)

    @ti.func
    def recoil(self, w: State, wall: Point, facing: Point) -> State:
        """The flux into walls beyond the pressure: that of HLL between the state and its mirror image.

        `wall` is their net area along each axis, and `facing` that of those which face each other and so cancel in it.
        Equations with several vectors cannot be turned to the wall's normal, and see it as steps along the axes.
        """
        system = self.system
        axes = ti.static(self.dimensions)
        flux, normal, along = ti.Vector([0.0] * w.n), 0.0, w
        turns = self.odd(0).sum() == 1
        if turns & wall.any():
            for axis in ti.static(range(axes)):
                normal += wall[axis] * self.odd(axis).dot(w)
                along = ti.select(self.odd(axis) > 0, 0.0, along)
            turned = along + self.odd(0) * (normal / wall.norm())
            push = system.flux(turned, 0) - self.pressure(along, 0) + self.fastest(turned, 0) * system.conserved(turned)
            for axis in ti.static(range(axes)):
                flux += self.odd(axis) * (wall[axis] * self.odd(0).dot(push))
        for axis in ti.static(range(axes)):
            area = facing[axis] + ti.select(turns, 0.0, abs(wall[axis]))
            if area > 0:
                flux += self.odd(axis) * (area * self.fastest(w, axis) * system.conserved(w))
        return flux
