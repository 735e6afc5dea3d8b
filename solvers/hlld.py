"""The HLLD Riemann solver for magnetohydrodynamics."""

import taichi as ti

from solvers.arithmetic import epsilon, inverse_root, reciprocal
from solvers.types import Pair, Real, State, Static


@ti.func
def behind_fast_wave(mhd: Static, w: State, wave: Real, contact: Real, axis: Static) -> Pair:
    """The velocity, the field, the root of the density, and 1 over the wave's speed from the contact.

    Where the fast wave is the Alfven wave too, the field along the face does not jump in it.
    """
    velocity, field = w[1:4], mhd.field(w)
    mass, square = w[0] * (wave - velocity[axis]), field[axis] ** 2
    swept = mass * (wave - contact)
    apart = swept - square > ti.static(epsilon() ** 0.5) * square
    turn = ti.select(apart, (contact - velocity[axis]) * reciprocal(swept - square), 0.0)
    for along in ti.static(((axis + 1) % 3, (axis + 2) % 3)):
        velocity[along] -= (field[axis] * turn) * field[along]
        field[along] += (mass * turn) * field[along]
    velocity[axis] = contact
    per_root = inverse_root(swept)
    return velocity, field, abs(mass) * per_root, mass * per_root**2


@ti.func
def flux_hlld(mhd: Static, left: State, right: State, speeds: Pair, axis: Static) -> State:
    """HLL with the contact and both Alfven waves restored (Miyoshi and Kusano 2005). `mhd` is a `Magnetism`.

    It finds the state that lies on the face, starting from the upwind side, and takes that state's own flux.
    """
    normal, first = ti.static(1 + axis, mhd.magnetic)
    slow, fast, across = speeds[0], speeds[1], left[first + axis]
    mass_left, mass_right = left[0] * (slow - left[normal]), right[0] * (fast - right[normal])
    pressures = mhd.total_pressure(left), mhd.total_pressure(right)
    push = (pressures[1] - pressures[0]) + (mass_left * left[normal] - mass_right * right[normal])
    contact = push * reciprocal(mass_left - mass_right)

    from_left, subsonic = contact >= 0, (slow < 0) & (fast > 0)
    w, wave = ti.select(from_left, left, right), ti.select(from_left, slow, fast)
    upwind_pressure, swept = ti.select(from_left, *pressures), wave - w[normal]
    speed = ti.select(subsonic, contact, w[normal])  # the upwind state is the star state with its own velocity
    pressure = upwind_pressure + w[0] * swept * (speed - w[normal])
    velocity, field, root, per_gap = behind_fast_wave(mhd, w, wave, speed, axis)
    work, energy = velocity.dot(field), 0.0
    if ti.static(not mhd.isothermal):
        pushed = (pressure * speed - upwind_pressure * w[normal]) + across * (w[1:4].dot(mhd.field(w)) - work)
        energy = (mhd.gas.energy(w) * swept + pushed) * per_gap

    if subsonic & (abs(contact) * root < abs(across)):  # the face lies between the Alfven waves
        far_velocity, far_field, far_root, _ = behind_fast_wave(
            mhd, ti.select(from_left, right, left), ti.select(from_left, fast, slow), contact, axis
        )
        sign = ti.select(from_left ^ (across < 0), 1.0, -1.0)
        share = reciprocal(root + far_root)
        for along in ti.static(((axis + 1) % 3, (axis + 2) % 3)):
            jump = far_root * (far_velocity[along] - velocity[along]) + sign * (far_field[along] - field[along])
            velocity[along] += share * jump
            field[along] += (sign * root) * (share * jump)
        energy += (sign * root) * (velocity.dot(field) - work)
        work = velocity.dot(field)

    mass = w[0] * swept * per_gap * speed
    flux = w * mass
    flux[0], flux[1:4], flux[first : first + 3] = (
        mass,
        mass * velocity - across * field,
        speed * field - across * velocity,
    )
    flux[normal] += pressure
    flux[first + axis] = 0.0
    if ti.static(not mhd.isothermal):
        flux[mhd.energy] = (energy + pressure) * speed - across * work
    return flux
