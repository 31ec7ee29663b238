"""Compiled loops for the slow-and-smooth model's EM. Their time and memory are linear in the number of dots.

The field is v = Φᵀc, for a basis with ΦᵀΦ ≈ G, so that the smoothness term is λ|c|². The E step gives each
dot its matched weight w and its pull, Σₐ mₐ (yₐ − x − v). The M step is then c += A⁻¹(Φ pull − λc), with
A = Φ diag(w) Φᵀ + λI. Points and vectors have the shape (2, n).
"""

from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.compiling import compiled

# A dot's total weight Z below e^-7 comes from far partners, which neither the table nor a first search holds.
_FAINT = 7.0
# The table's nodes in one standard deviation √(T/2) of a match, and in the radius that a dot covers.
_FINENESS, _SPAN = 2.0, 12
# With more partners than this within reach of a dot, the table is faster than a search.
_CROWDED = 5.0
# The M step's matrix is kept until some dot's weight has moved this far.
_STALE = 0.1
_MOST_BASIS = 120_000_000
_STAGE_STEPS = 10
_LANES = 136
# The six quintic B-splines that are not zero a share t past a node, and then their slopes, in powers of t.
_SPLINES = np.array(
    [
        [1, -5, 10, -10, 5, -1],
        [26, -50, 20, 20, -20, 5],
        [66, 0, -60, 0, 30, -10],
        [26, 50, 20, -20, -20, 10],
        [1, 5, 10, 10, 5, -5],
        [0, 0, 0, 0, 0, 1],
    ]
)
_POLYNOMIALS = np.vstack([_SPLINES, np.roll(_SPLINES * np.arange(6), -1, axis=1)]) / 120
CONVERGED, UNFINISHED, TOO_NARROW = range(3)


class Settings(NamedTuple):
    """The model's parameters, and how closely to solve it.

    ``depth`` is how many temperatures beyond a dot's best match its others still count. ``residue`` is the
    most that the basis may leave of G's diagonal, times the number of dots.
    """

    sigma: float
    stiffness: float
    outlier_cost: float
    depth: float
    residue: float
    tolerance: float
    max_iterations: int
    accelerate: bool


class Boxes(NamedTuple):
    """Points sorted by the square box that they fall in, row by row. ``starts`` indexes each box's first."""

    points: Floats
    starts: Ints
    left: float
    bottom: float
    side: float
    columns: int
    rows: int


@compiled
def _present(dots: Floats) -> tuple[Floats, Ints]:
    """The dots that are not NaN, and their places."""
    places, size = np.empty(len(dots), dtype=np.int64), 0
    for place in range(len(dots)):
        if not np.isnan(dots[place, 0] + dots[place, 1]):
            places[size], size = place, size + 1
    points = np.empty((2, size))
    for dot in range(size):
        points[0, dot], points[1, dot] = dots[places[dot], 0], dots[places[dot], 1]
    return points, places


@compiled
def _decay(z: float) -> float:
    """exp(−z) to 1e-13, as a short series squared eight times. Unlike exp, this compiles to vector code."""
    u, value = -min(z, 40) / 256, 1.0
    for term in range(7, 0, -1):
        value = 1 + value * u * (1 / term)
    for _ in range(8):
        value *= value
    return value


@compiled
def _basis(x: Floats, sigma: float, residue: float) -> Floats:
    """Rows Φ by pivoted Cholesky: each is the part of G that is left at the dot worst served so far.

    Gives no rows if they would not fit in memory.
    """
    n_dots = x.shape[1]
    basis, left, rank, pivot = np.empty((min(n_dots, 40), n_dots)), np.ones(n_dots), 0, 0
    while rank < n_dots and (rank == 0 or left[pivot] > residue):
        if rank == len(basis):
            if 2 * basis.size > _MOST_BASIS:
                return basis[:0]
            basis = np.concatenate((basis, np.empty((min(rank, n_dots - rank), n_dots))))
        row, scale, best = basis[rank], 1 / np.sqrt(left[pivot]), 0
        px, py = x[0, pivot], x[1, pivot]
        for dot in range(n_dots):
            row[dot] = _decay(((x[0, dot] - px) ** 2 + (x[1, dot] - py) ** 2) / (2 * sigma**2))
        for earlier in range(rank):
            factor, other = basis[earlier, pivot], basis[earlier]
            for dot in range(n_dots):
                row[dot] -= factor * other[dot]
        for dot in range(n_dots):
            row[dot] *= scale
            left[dot] -= row[dot] ** 2
        most = -1.0
        for dot in range(n_dots):
            if left[dot] > most:
                most, best = left[dot], dot
        rank, pivot = rank + 1, best
    return basis[:rank]


@compiled
def _boxes(y: Floats, reach: float) -> Boxes:
    n_dots, left, bottom = y.shape[1], y[0].min(), y[1].min()
    width, height = y[0].max() - left, y[1].max() - bottom
    side = max(2 * reach, max(width, height) / (2 * np.sqrt(n_dots)))
    columns, rows = int(width / side) + 1, int(height / side) + 1
    starts, own = np.zeros(columns * rows + 2, dtype=np.int64), np.empty(n_dots, dtype=np.int64)
    for dot in range(n_dots):
        own[dot] = min(int((y[1, dot] - bottom) / side), rows - 1) * columns + min(
            int((y[0, dot] - left) / side), columns - 1
        )
        starts[own[dot] + 2] += 1
    for box in range(2, len(starts)):
        starts[box] += starts[box - 1]
    points = np.empty_like(y)
    for dot in range(n_dots):
        place = starts[own[dot] + 1]
        points[0, place], points[1, place], starts[own[dot] + 1] = y[0, dot], y[1, dot], place + 1
    return Boxes(points, starts, left, bottom, side, columns, rows)


@compiled
def _table(y: Floats, boxes: Boxes, temperature: float) -> Floats:
    """Coefficients of a quintic spline for f(p) = Σₐ exp(−|p − yₐ|²/T), from 2 × _SPAN nodes below the dots.

    A B-spline is nearly a Gaussian, so each dot's coefficients are a narrower Gaussian, with a small
    fourth-order correction. No system has to be solved.
    """
    spacing, variance = np.sqrt(temperature / 2) / _FINENESS, _FINENESS**2 - 0.5
    shape = (y[1].max() - boxes.bottom) / spacing, (y[0].max() - boxes.left) / spacing
    table = np.zeros((int(shape[0]) + 4 * _SPAN, int(shape[1]) + 4 * _SPAN))
    profile, first, decay = np.empty((2, 2 * _SPAN)), np.empty(2, dtype=np.int64), np.exp(-1 / variance)
    for dot in range(y.shape[1]):
        for axis in range(2):
            place = (y[axis, dot] - (boxes.bottom if axis else boxes.left)) / spacing + 2 * _SPAN
            first[axis] = int(place) - _SPAN + 1
            offset = first[axis] - place
            height = np.exp(-0.5 * offset**2 / variance) * _FINENESS / np.sqrt(variance)
            ratio = np.exp(-(offset + 0.5) / variance)
            for node in range(2 * _SPAN):
                square = (offset + node) ** 2 / variance
                profile[axis, node] = height * (1 + (square * (square - 6) + 3) / (480 * variance**2))
                height, ratio = height * ratio, ratio * decay
        for row in range(2 * _SPAN):
            line, factor = table[first[1] + row, first[0] : first[0] + 2 * _SPAN], profile[1, row]
            for column in range(len(line)):
                line[column] += factor * profile[0, column]
    return table


@compiled
def _splines(x: Floats, v: Floats, origin: float, scale: float, out: Floats) -> None:
    """For each dot's place on one axis, put in ``out`` the 12 polynomials, then the first spline's node."""
    shares = np.empty(len(x))
    for dot in range(len(x)):
        place = (x[dot] + v[dot] - origin) * scale + 2 * _SPAN
        shares[dot], out[12, dot] = place - np.floor(place), np.floor(place) - 2
    for row in range(12):
        c, line = _POLYNOMIALS[row], out[row]
        c0, c1, c2, c3, c4, c5 = c[0], c[1], c[2], c[3], c[4], c[5]
        for dot in range(len(x)):
            t = shares[dot]
            line[dot] = c0 + t * (c1 + t * (c2 + t * (c3 + t * (c4 + t * c5))))


@compiled
def _look_up(x: Floats, v: Floats, table: Floats, boxes: Boxes, temperature: float, sums: Floats) -> None:
    """Put f, and T∇f/2, which is the weighted sum of the errors, in the rows of ``sums``."""
    scale, (n_rows, n_columns), nodes = _FINENESS / np.sqrt(temperature / 2), table.shape, table.ravel()
    across, up, factor = np.empty((13, _LANES)), np.empty((13, _LANES)), scale * temperature / 2
    for start in range(0, x.shape[1], _LANES):
        stop = min(start + _LANES, x.shape[1])
        _splines(x[0, start:stop], v[0, start:stop], boxes.left, scale, across)
        _splines(x[1, start:stop], v[1, start:stop], boxes.bottom, scale, up)
        for dot in range(stop - start):
            left, bottom = across[12, dot], up[12, dot]
            f = along = upward = 0.0
            if 0 <= left <= n_columns - 6 and 0 <= bottom <= n_rows - 6:
                for row in range(6):
                    # Unsigned, so that the index never wraps round.
                    first = np.uint64((int(bottom) + row) * n_columns + int(left))
                    value = slope = 0.0
                    for column in range(6):
                        node = nodes[first + np.uint64(column)]
                        value += across[column, dot] * node
                        slope += across[6 + column, dot] * node
                    f += up[row, dot] * value
                    along += up[row, dot] * slope
                    upward += up[6 + row, dot] * value
            sums[0, start + dot] = f
            sums[1, start + dot], sums[2, start + dot] = along * factor, upward * factor


@compiled
def _around(
    px: float, py: float, boxes: Boxes, square: float, floor: float, temperature: float
) -> tuple[float, float, float, float]:
    """The same sums within a squared distance, with each energy less ``floor``; and the least energy."""
    reach, nearest = np.sqrt(square), np.inf
    f = along = upward = 0.0
    across, up, span = (px - boxes.left) / boxes.side, (py - boxes.bottom) / boxes.side, reach / boxes.side
    low = int(min(max(across - span, 0), boxes.columns))
    high = int(min(max(across + span + 1, 0), boxes.columns))
    for row in range(int(min(max(up - span, 0), boxes.rows)), int(min(max(up + span + 1, 0), boxes.rows))):
        for other in range(boxes.starts[row * boxes.columns + low], boxes.starts[row * boxes.columns + high]):
            dx, dy = boxes.points[0, other] - px, boxes.points[1, other] - py
            energy = dx * dx + dy * dy
            if energy < square:
                weight, nearest = np.exp(min(floor - energy, 0) / temperature), min(nearest, energy)
                f, along, upward = f + weight, along + weight * dx, upward + weight * dy
    return f, along, upward, nearest


@compiled
def _search(
    x: Floats, v: Floats, boxes: Boxes, temperature: float, model: Settings, sums: Floats, tabled: bool
) -> None:
    """Fill ``sums`` from each dot's neighbours, or if ``tabled`` only for the dots that are faint.

    Its last row is an energy that was taken out of every term, so that none underflows.
    """
    usual, slack = min(model.outlier_cost, _FAINT * temperature), model.depth * temperature
    for dot in range(x.shape[1]):
        sums[3, dot] = 0
        if tabled and (usual == model.outlier_cost or sums[0, dot] > np.exp(-_FAINT)):
            continue
        px, py, square = x[0, dot] + v[0, dot], x[1, dot] + v[1, dot], usual + slack
        found = _around(px, py, boxes, square, 0.0, temperature)
        if min(found[3], model.outlier_cost) > usual:
            while min(found[3], model.outlier_cost) > square:
                square *= 4
                found = _around(px, py, boxes, square, 0.0, temperature)
            sums[3, dot] = min(found[3], model.outlier_cost)
            found = _around(px, py, boxes, sums[3, dot] + slack, sums[3, dot], temperature)
        sums[0, dot], sums[1, dot], sums[2, dot] = found[0], found[1], found[2]


@compiled
def _normalise(sums: Floats, temperature: float, outlier_cost: float, energy: bool) -> float:
    """Turn the sums into each dot's weight and pull. Gives −T Σ ln Z if the ``energy`` is wanted."""
    total, usual = 0.0, np.exp(-outlier_cost / temperature)
    for dot in range(sums.shape[1]):
        z = sums[0, dot] + (np.exp((sums[3, dot] - outlier_cost) / temperature) if sums[3, dot] else usual)
        share = 1 / z
        sums[0, dot], sums[1, dot], sums[2, dot] = (
            sums[0, dot] * share,
            sums[1, dot] * share,
            sums[2, dot] * share,
        )
        if energy:
            total += sums[3, dot] - temperature * np.log(z)
    return total


@compiled
def _inverse_root(basis: Floats, weights: Floats, stiffness: float) -> Floats:
    """L⁻¹, for the Cholesky factor L of the M step's matrix."""
    rank, n_dots = basis.shape
    matrix, inverse = np.zeros((rank, rank)), np.zeros((rank, rank))
    for start in range(0, n_dots, 256):  # in pieces that stay in the processor's cache
        roots = np.sqrt(np.abs(weights[start : start + 256]))
        scaled = np.empty((rank, len(roots)))
        for row in range(rank):
            line = basis[row, start : start + 256]
            for dot in range(len(roots)):
                scaled[row, dot] = line[dot] * roots[dot]
        matrix += scaled @ scaled.T
    for row in range(rank):
        inverse[row, row] = 1
        for column in range(row + 1):
            total = matrix[row, column] + (stiffness if row == column else 0)
            for earlier in range(column):
                total -= matrix[row, earlier] * matrix[column, earlier]
            matrix[row, column] = np.sqrt(total) if row == column else total / matrix[column, column]
            for earlier in range(column + 1):
                if row == column:
                    inverse[row, earlier] /= matrix[row, row]
                else:
                    inverse[row, earlier] -= matrix[row, column] * inverse[column, earlier]
    return inverse


@compiled
def _project(matrix: Floats, vectors: Floats, out: Floats) -> None:
    """``out = vectors @ matrix.T``. For two vectors these loops beat a library call."""
    for row in range(matrix.shape[0]):
        along = upward = 0.0
        for place in range(matrix.shape[1]):
            along += matrix[row, place] * vectors[0, place]
            upward += matrix[row, place] * vectors[1, place]
        out[0, row], out[1, row] = along, upward


@compiled
def _combine(matrix: Floats, vectors: Floats, out: Floats) -> None:
    """``out = vectors @ matrix``."""
    out[:] = 0
    for row in range(matrix.shape[0]):
        along, upward = vectors[0, row], vectors[1, row]
        for place in range(matrix.shape[1]):
            value = matrix[row, place]
            out[0, place] += value * along
            out[1, place] += value * upward


@compiled
def _stride(last: Floats, step: Floats, gradient: Floats, stride: float) -> float:
    """How many EM steps to take at once: Barzilai and Borwein's estimate, from the last step and gradient."""
    above = below = 0.0
    for axis in range(2):
        for row in range(step.shape[1]):
            change = last[2 + axis, row] - gradient[axis, row]
            above += stride * last[axis, row] * change
            below += (last[axis, row] - step[axis, row]) * change
    return max(above / below, 1) if above > 0 and below > 0 else 2 * stride


@compiled
def _descend(
    x: Floats,
    y: Floats,
    basis: Floats,
    state: tuple[Floats, Floats, Floats],
    temperature: float,
    model: Settings,
    most: int,
    history: Floats,
) -> tuple[int, bool]:
    """Run EM at one temperature on ``state``: c, v and the sums. Gives its steps, and if it converged."""
    (c, v, sums), rank, n_dots = state, len(basis), x.shape[1]
    reach = np.sqrt(min(model.outlier_cost, _FAINT * temperature) + model.depth * temperature)
    boxes = _boxes(y, reach)
    area = (y[0].max() - boxes.left + reach) * (y[1].max() - boxes.bottom + reach)
    tabled = model.accelerate and y.shape[1] * np.pi * reach**2 > _CROWDED * area
    table = _table(boxes.points, boxes, temperature) if tabled else np.empty((0, 0))
    gradient, half, step = np.empty((2, rank)), np.empty((2, rank)), np.empty((2, rank))
    last = np.zeros((4, rank))
    change, held, pull = np.empty((2, n_dots)), np.full(n_dots, -1.0), sums[1:3]
    root: Floats = np.empty((0, 0))
    unit, stride, longest, converged = np.sqrt(temperature), 1.0, 1.0, False
    tolerance = model.tolerance * min(max(n_dots / 20, 1), 100)
    for iteration in range(most + 1):
        if tabled:
            _look_up(x, v, table, boxes, temperature, sums)
        _search(x, v, boxes, temperature, model, sums, tabled)
        energy = _normalise(sums, temperature, model.outlier_cost, len(history) > 0)
        if len(history):
            history[iteration] = energy + model.stiffness * np.vdot(c.ravel(), c.ravel())
        if converged or iteration == most:
            break
        moved = 0.0
        for dot in range(n_dots):
            moved = max(moved, abs(sums[0, dot] - held[dot]))
        if moved > _STALE or not model.accelerate:
            held = sums[0].copy()
            root = _inverse_root(basis, held, model.stiffness)
        _project(basis, pull, gradient)
        for row in range(rank):
            for axis in range(2):
                gradient[axis, row] -= model.stiffness * c[axis, row]
        _project(root, gradient, half)
        _combine(root, half, step)
        _combine(basis, step, change)
        size = 1e-300
        for dot in range(n_dots):
            size = max(size, change[0, dot] ** 2 + change[1, dot] ** 2)
        size = np.sqrt(size)
        # The stride is also 1/(1 − rate), and so says how far a step of this size still is from the end.
        stride = _stride(last, step, gradient, stride) if iteration else 1.0
        longest = max(0.97 * longest, min(stride, 1000))
        converged = size * longest < tolerance
        # Long strides are kept small, to follow plain EM into the same one of many minima.
        stride = max(min(stride, 0.02 * unit / size), 1) if model.accelerate and size < 0.005 * unit else 1.0
        for axis in range(2):
            for row in range(rank):
                c[axis, row] += stride * step[axis, row]
                last[axis, row], last[2 + axis, row] = step[axis, row], gradient[axis, row]
            for dot in range(n_dots):
                v[axis, dot] += stride * change[axis, dot]
    return iteration, converged


@compiled
def solve(
    first: Floats,
    second: Floats,
    temperatures: Floats,
    model: Settings,
    dots: Floats,
    runs: Ints,
    histories: Floats,
) -> None:
    """Fit each pair of frames, (pair, dot, 2), at each of the falling temperatures in turn.

    For every dot, ``dots`` gets v, the matched weight and the pull. For every pair, ``runs`` gets the
    iterations and the outcome, and ``histories`` the free energies if it has room.
    """
    for pair in range(len(first)):
        (x, places), y = _present(first[pair]), _present(second[pair])[0]
        n_dots = x.shape[1]
        if not n_dots or not y.shape[1]:
            continue
        basis = _basis(x, model.sigma, max(model.residue / n_dots, 1e-11))
        if not len(basis):
            runs[pair, 1] = TOO_NARROW
            return
        state = np.zeros((2, len(basis))), np.zeros((2, n_dots)), np.zeros((4, n_dots))
        done, converged = 0, False
        for stage, temperature in enumerate(temperatures):
            most = model.max_iterations - done
            most = most if stage == len(temperatures) - 1 else min(most, _STAGE_STEPS)
            steps, converged = _descend(x, y, basis, state, temperature, model, most, histories[pair, done:])
            done += steps
        runs[pair, 0], runs[pair, 1] = done, CONVERGED if converged else UNFINISHED
        for dot in range(n_dots):
            for row in range(5):
                dots[pair, places[dot], row] = state[1][row, dot] if row < 2 else state[2][row - 2, dot]
