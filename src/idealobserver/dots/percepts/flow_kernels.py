"""Compiled loops for the slow-and-smooth model's EM. Their time and memory are linear in the number of dots.

The field is v = Φᵀc, for a basis with ΦᵀΦ ≈ G, so that the smoothness term is λ|c|². The E step gives each
dot its matched weight w and its pull, Σₐ mₐ (yₐ − x − v). The M step is then c += A⁻¹(Φ pull − λc), with
A = Φ diag(w) Φᵀ + λI.

Points and vectors have the shape (2, n): x holds the first frame's dots, and y the second's. The E step
works in ``sums``, of shape (4, n), whose rows are named below. A kernel calls none from another file, so
the basis, the E step, the M step and the iteration are sections of this one.
"""

from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.compiling import compiled

# The rows of `sums`. The floor is an energy that was taken out of every term, so that none underflows.
_WEIGHT, _PULL_X, _PULL_Y, _FLOOR = range(4)
# A dot's total weight Z below e^-7 comes from far partners, which neither the table nor a first search holds.
_FAINT = 7.0
# The table's nodes in one standard deviation √(T/2) of a match.
_FINENESS = 2.0
# Its nodes in the radius that a dot covers, which is six standard deviations.
_SPAN = 12
# With more partners than this within reach of a dot, the table is faster than a search.
_CROWDED = 5.0
# The M step's matrix is kept until some dot's weight has moved this far.
_STALE = 0.1
_MOST_BASIS = 120_000_000  # numbers: 1 GB
# The basis has room for this many rows at first, and doubles when they are used up.
_FIRST_RANK = 40
# The least that the basis is asked to leave of G's diagonal: each row is divided by the root of what is left,
# which magnifies the error of `_decay`.
_LEAST_RESIDUE = 1e-11
# The iterations at each temperature but the last.
_STAGE_STEPS = 10
# Dots are taken in pieces that stay in the processor's cache: for the splines, and for the M step's matrix.
_SPLINE_DOTS = 136
_MATRIX_DOTS = 256
# So as to follow plain EM into the same one of many minima, a step is lengthened only if it moves no dot by
# the first of these shares of √T, and then to at most the second.
_SMALL_STEP = 0.005
_LONGEST_MOVE = 0.02
# The test of convergence uses the longest recent stride, which is capped, and fades at each iteration.
_MOST_STRIDE = 1000
_STRIDE_MEMORY = 0.97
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
_N_POLYNOMIALS = len(_POLYNOMIALS)
# The ridge with which a uniform start is put in the basis: small, so that the field is nearly that shift.
_START_RIDGE = 1e-3
CONVERGED, UNFINISHED, TOO_NARROW = range(3)


class Settings(NamedTuple):
    """The model's parameters, and how closely to solve it.

    ``depth`` is how many temperatures beyond a dot's best match its others still count. ``residue`` is the
    most that the basis may leave of G's diagonal, times the number of dots. ``tolerance`` is how far, in
    degrees, a velocity may still be from its end in a display of a few dots.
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


class _State(NamedTuple):
    """What EM carries from one temperature to the next."""

    c: Floats
    v: Floats
    sums: Floats


# The basis


@compiled
def _decay(z: float) -> float:
    """exp(−z) to 1e-13, as a short series squared eight times. Unlike exp, this compiles to vector code."""
    u = -min(z, 40) / 2**8
    value = 1.0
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
    basis = np.empty((min(n_dots, _FIRST_RANK), n_dots))
    remaining = np.ones(n_dots)  # of G's diagonal
    rank = 0
    pivot = 0
    while rank < n_dots and (rank == 0 or remaining[pivot] > residue):
        if rank == len(basis):
            if 2 * basis.size > _MOST_BASIS:
                return basis[:0]
            basis = np.concatenate((basis, np.empty((min(rank, n_dots - rank), n_dots))))
        row = basis[rank]
        px, py = x[0, pivot], x[1, pivot]
        for dot in range(n_dots):
            row[dot] = _decay(((x[0, dot] - px) ** 2 + (x[1, dot] - py) ** 2) / (2 * sigma**2))
        for earlier in range(rank):
            other = basis[earlier]
            factor = other[pivot]
            for dot in range(n_dots):
                row[dot] -= factor * other[dot]
        scale = 1 / np.sqrt(remaining[pivot])
        for dot in range(n_dots):
            row[dot] *= scale
            remaining[dot] -= row[dot] ** 2
        most = -1.0
        for dot in range(n_dots):
            if remaining[dot] > most:
                most = remaining[dot]
                pivot = dot
        rank += 1
    return basis[:rank]


# The E step


@compiled
def _boxes(y: Floats, reach: float) -> Boxes:
    """A counting sort into boxes that are at least as wide as a search, and at most about four per dot."""
    n_dots = y.shape[1]
    left, bottom = y[0].min(), y[1].min()
    width = y[0].max() - left
    height = y[1].max() - bottom
    side = max(2 * reach, max(width, height) / (2 * np.sqrt(n_dots)))
    columns = int(width / side) + 1
    rows = int(height / side) + 1
    # Each box is counted two entries on. Filling the boxes then moves every start to its own entry.
    starts = np.zeros(columns * rows + 2, dtype=np.int64)
    box_of = np.empty(n_dots, dtype=np.int64)
    for dot in range(n_dots):
        column = min(int((y[0, dot] - left) / side), columns - 1)
        row = min(int((y[1, dot] - bottom) / side), rows - 1)
        box_of[dot] = row * columns + column
        starts[box_of[dot] + 2] += 1
    for box in range(2, len(starts)):
        starts[box] += starts[box - 1]
    points = np.empty_like(y)
    for dot in range(n_dots):
        index = starts[box_of[dot] + 1]
        points[0, index], points[1, index] = y[0, dot], y[1, dot]
        starts[box_of[dot] + 1] = index + 1
    return Boxes(points, starts, left, bottom, side, columns, rows)


@compiled
def _table(y: Floats, boxes: Boxes, temperature: float) -> Floats:
    """Coefficients of a quintic spline for f(p) = Σₐ exp(−|p − yₐ|²/T), from 2 × _SPAN nodes below the dots.

    A B-spline is nearly a Gaussian, so each dot's coefficients are a narrower Gaussian, with a small
    fourth-order correction. No system has to be solved.
    """
    spacing = np.sqrt(temperature / 2) / _FINENESS
    variance = _FINENESS**2 - 0.5  # in nodes squared: a match's, less a quintic B-spline's own
    n_rows = int((y[1].max() - boxes.bottom) / spacing) + 4 * _SPAN
    n_columns = int((y[0].max() - boxes.left) / spacing) + 4 * _SPAN
    table = np.zeros((n_rows, n_columns))
    # A dot's coefficients along each axis, and the node at which they begin.
    profile = np.empty((2, 2 * _SPAN))
    first = np.empty(2, dtype=np.int64)
    decay = np.exp(-1 / variance)
    for dot in range(y.shape[1]):
        for axis in range(2):
            origin = boxes.bottom if axis else boxes.left
            centre = (y[axis, dot] - origin) / spacing + 2 * _SPAN
            first[axis] = int(centre) - _SPAN + 1
            offset = first[axis] - centre
            # From node to node a Gaussian changes by a ratio, which itself changes by a constant factor.
            height = np.exp(-0.5 * offset**2 / variance) * _FINENESS / np.sqrt(variance)
            ratio = np.exp(-(offset + 0.5) / variance)
            for node in range(2 * _SPAN):
                square = (offset + node) ** 2 / variance
                hermite = square * (square - 6) + 3
                profile[axis, node] = height * (1 + hermite / (480 * variance**2))
                height *= ratio
                ratio *= decay
        for row in range(2 * _SPAN):
            line = table[first[1] + row, first[0] : first[0] + 2 * _SPAN]
            factor = profile[1, row]
            for column in range(len(line)):
                line[column] += factor * profile[0, column]
    return table


@compiled
def _splines(x: Floats, v: Floats, origin: float, scale: float, out: Floats) -> None:
    """For each dot's x + v on one axis, put in ``out`` the polynomials, then the first spline's node."""
    shares = np.empty(len(x))
    for dot in range(len(x)):
        in_nodes = (x[dot] + v[dot] - origin) * scale + 2 * _SPAN
        shares[dot] = in_nodes - np.floor(in_nodes)
        out[_N_POLYNOMIALS, dot] = np.floor(in_nodes) - 2
    for row in range(_N_POLYNOMIALS):
        line = out[row]
        c = _POLYNOMIALS[row]
        c0, c1, c2, c3, c4, c5 = c[0], c[1], c[2], c[3], c[4], c[5]
        for dot in range(len(x)):
            t = shares[dot]
            line[dot] = c0 + t * (c1 + t * (c2 + t * (c3 + t * (c4 + t * c5))))


@compiled
def _look_up(x: Floats, v: Floats, table: Floats, boxes: Boxes, temperature: float, sums: Floats) -> None:
    """Fill ``sums`` from the table: with f, and T∇f/2, which is the weighted sum of the errors."""
    scale = _FINENESS / np.sqrt(temperature / 2)  # nodes per degree
    slope_to_pull = scale * temperature / 2
    n_rows, n_columns = table.shape
    nodes = table.ravel()
    across = np.empty((_N_POLYNOMIALS + 1, _SPLINE_DOTS))
    up = np.empty((_N_POLYNOMIALS + 1, _SPLINE_DOTS))
    for start in range(0, x.shape[1], _SPLINE_DOTS):
        stop = min(start + _SPLINE_DOTS, x.shape[1])
        _splines(x[0, start:stop], v[0, start:stop], boxes.left, scale, across)
        _splines(x[1, start:stop], v[1, start:stop], boxes.bottom, scale, up)
        for dot in range(stop - start):
            left, bottom = across[_N_POLYNOMIALS, dot], up[_N_POLYNOMIALS, dot]
            f = slope_x = slope_y = 0.0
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
                    slope_x += up[row, dot] * slope
                    slope_y += up[6 + row, dot] * value
            sums[_WEIGHT, start + dot] = f
            sums[_PULL_X, start + dot] = slope_x * slope_to_pull
            sums[_PULL_Y, start + dot] = slope_y * slope_to_pull


@compiled
def _boxes_within(centre: float, span: float, n_boxes: int) -> tuple[int, int]:
    """The range of rows or columns within ``span`` of ``centre``, which are both in boxes."""
    return int(min(max(centre - span, 0), n_boxes)), int(min(max(centre + span + 1, 0), n_boxes))


@compiled
def _around(
    px: float, py: float, boxes: Boxes, limit: float, floor: float, temperature: float
) -> tuple[float, float, float, float]:
    """The sums over the partners whose energy is below ``limit``, and the least of those energies."""
    span = np.sqrt(limit) / boxes.side
    left, right = _boxes_within((px - boxes.left) / boxes.side, span, boxes.columns)
    bottom, top = _boxes_within((py - boxes.bottom) / boxes.side, span, boxes.rows)
    f = pull_x = pull_y = 0.0
    least = np.inf
    for row in range(bottom, top):
        first_box = row * boxes.columns
        for other in range(boxes.starts[first_box + left], boxes.starts[first_box + right]):
            dx = boxes.points[0, other] - px
            dy = boxes.points[1, other] - py
            energy = dx * dx + dy * dy
            if energy < limit:
                weight = np.exp(min(floor - energy, 0) / temperature)
                f += weight
                pull_x += weight * dx
                pull_y += weight * dy
                least = min(least, energy)
    return f, pull_x, pull_y, least


@compiled
def _search(
    x: Floats, v: Floats, boxes: Boxes, temperature: float, model: Settings, sums: Floats, tabled: bool
) -> None:
    """Fill ``sums`` from each dot's neighbours, or if ``tabled`` only for the dots that are faint."""
    # A dot's best choice, of a partner or of none, seldom costs more than this.
    usual = min(model.outlier_cost, _FAINT * temperature)
    slack = model.depth * temperature
    for dot in range(x.shape[1]):
        sums[_FLOOR, dot] = 0
        if tabled and (usual == model.outlier_cost or sums[_WEIGHT, dot] > np.exp(-_FAINT)):
            continue
        px = x[0, dot] + v[0, dot]
        py = x[1, dot] + v[1, dot]
        limit = usual + slack
        f, pull_x, pull_y, least = _around(px, py, boxes, limit, 0.0, temperature)
        if min(least, model.outlier_cost) > usual:
            while min(least, model.outlier_cost) > limit:
                limit *= 4  # twice as far
                least = _around(px, py, boxes, limit, 0.0, temperature)[3]
            floor = min(least, model.outlier_cost)
            sums[_FLOOR, dot] = floor
            f, pull_x, pull_y, _ = _around(px, py, boxes, floor + slack, floor, temperature)
        sums[_WEIGHT, dot] = f
        sums[_PULL_X, dot] = pull_x
        sums[_PULL_Y, dot] = pull_y


@compiled
def _normalise(sums: Floats, temperature: float, outlier_cost: float, with_energy: bool) -> float:
    """Turn the sums into each dot's weight and pull. Gives −T Σ ln Z, if that energy is wanted."""
    energy = 0.0
    usual_outlier = np.exp(-outlier_cost / temperature)
    for dot in range(sums.shape[1]):
        floor = sums[_FLOOR, dot]
        outlier = np.exp((floor - outlier_cost) / temperature) if floor else usual_outlier
        z = sums[_WEIGHT, dot] + outlier
        share = 1 / z
        sums[_WEIGHT, dot] *= share
        sums[_PULL_X, dot] *= share
        sums[_PULL_Y, dot] *= share
        if with_energy:
            energy += floor - temperature * np.log(z)
    return energy


# The M step


@compiled
def _inverse_root(basis: Floats, weights: Floats, stiffness: float) -> Floats:
    """L⁻¹, for the Cholesky factor L of the M step's matrix."""
    rank, n_dots = basis.shape
    matrix = np.zeros((rank, rank))
    for start in range(0, n_dots, _MATRIX_DOTS):
        roots = np.sqrt(np.abs(weights[start : start + _MATRIX_DOTS]))
        scaled = np.empty((rank, len(roots)))
        for row in range(rank):
            line = basis[row, start : start + _MATRIX_DOTS]
            for dot in range(len(roots)):
                scaled[row, dot] = line[dot] * roots[dot]
        matrix += scaled @ scaled.T

    # L replaces the matrix's lower triangle row by row, and each row of it gives one of the inverse.
    inverse = np.zeros((rank, rank))
    for row in range(rank):
        inverse[row, row] = 1
        for column in range(row + 1):
            total = matrix[row, column] + (stiffness if row == column else 0)
            for earlier in range(column):
                total -= matrix[row, earlier] * matrix[column, earlier]
            if column < row:
                matrix[row, column] = total / matrix[column, column]
                for earlier in range(column + 1):
                    inverse[row, earlier] -= matrix[row, column] * inverse[column, earlier]
            else:
                matrix[row, row] = np.sqrt(total)
                for earlier in range(row + 1):
                    inverse[row, earlier] /= matrix[row, row]
    return inverse


@compiled
def _project(matrix: Floats, vectors: Floats, out: Floats) -> None:
    """``out = vectors @ matrix.T``. For two vectors these loops beat a library call."""
    for row in range(matrix.shape[0]):
        total_x = total_y = 0.0
        for column in range(matrix.shape[1]):
            total_x += matrix[row, column] * vectors[0, column]
            total_y += matrix[row, column] * vectors[1, column]
        out[0, row], out[1, row] = total_x, total_y


@compiled
def _combine(matrix: Floats, vectors: Floats, out: Floats) -> None:
    """``out = vectors @ matrix``."""
    out[:] = 0
    for row in range(matrix.shape[0]):
        factor_x, factor_y = vectors[0, row], vectors[1, row]
        for column in range(matrix.shape[1]):
            value = matrix[row, column]
            out[0, column] += value * factor_x
            out[1, column] += value * factor_y


@compiled
def _add(vectors: Floats, factor: float, others: Floats) -> None:
    """``vectors += factor * others``, without a temporary array."""
    for axis in range(2):
        for column in range(vectors.shape[1]):
            vectors[axis, column] += factor * others[axis, column]


# The iteration


@compiled
def _largest_difference(first: Floats, second: Floats) -> float:
    largest = 0.0
    for index in range(len(first)):
        largest = max(largest, abs(first[index] - second[index]))
    return largest


@compiled
def _longest(vectors: Floats) -> float:
    """The greatest length, which is never quite zero, so that one can divide by it."""
    square = 1e-300
    for index in range(vectors.shape[1]):
        square = max(square, vectors[0, index] ** 2 + vectors[1, index] ** 2)
    length: float = np.sqrt(square)
    return length


@compiled
def _stride(last_step: Floats, step: Floats, last_gradient: Floats, gradient: Floats, stride: float) -> float:
    """How many EM steps to take at once: Barzilai and Borwein's estimate, after a step of this ``stride``."""
    numerator = denominator = 0.0
    for axis in range(2):
        for row in range(step.shape[1]):
            change = last_gradient[axis, row] - gradient[axis, row]
            numerator += stride * last_step[axis, row] * change
            denominator += (last_step[axis, row] - step[axis, row]) * change
    if numerator > 0 and denominator > 0:
        return max(numerator / denominator, 1)
    return 2 * stride


@compiled
def _descend(
    x: Floats,
    y: Floats,
    basis: Floats,
    state: _State,
    temperature: float,
    model: Settings,
    most_steps: int,
    history: Floats,
) -> tuple[int, bool, float]:
    """Run EM at one temperature, changing ``state``. Gives its steps, whether it converged, and F."""
    c, v, sums = state
    weights = sums[_WEIGHT]
    pull = sums[_PULL_X : _PULL_Y + 1]
    rank, n_dots = basis.shape
    root_t = np.sqrt(temperature)
    # It grows in proportion to the number of dots, from 20 of them to 2,000.
    tolerance = model.tolerance * min(max(n_dots / 20, 1), 100)

    reach = np.sqrt(min(model.outlier_cost, _FAINT * temperature) + model.depth * temperature)
    boxes = _boxes(y, reach)
    area = (y[0].max() - boxes.left + reach) * (y[1].max() - boxes.bottom + reach)
    tabled = model.accelerate and y.shape[1] * np.pi * reach**2 > _CROWDED * area
    table = _table(boxes.points, boxes, temperature) if tabled else np.empty((0, 0))

    gradient, last_gradient = np.empty((2, rank)), np.empty((2, rank))
    step, last_step = np.empty((2, rank)), np.empty((2, rank))  # of c
    half_solved = np.empty((2, rank))
    change = np.empty((2, n_dots))  # of v
    inverse_root: Floats = np.empty((0, 0))
    held_weights = np.full(n_dots, -1.0)  # those of `inverse_root`, and so stale at first
    stride = longest_stride = 1.0
    converged = False
    for iteration in range(most_steps + 1):
        # The E step.
        if tabled:
            _look_up(x, v, table, boxes, temperature, sums)
        _search(x, v, boxes, temperature, model, sums, tabled)
        is_last = converged or iteration == most_steps
        with_energy = is_last or len(history) > 0
        energy = _normalise(sums, temperature, model.outlier_cost, with_energy)
        if with_energy:
            energy += model.stiffness * np.vdot(c.ravel(), c.ravel())
        if len(history):
            history[iteration] = energy
        if is_last:
            break

        # The M step.
        if not model.accelerate or _largest_difference(weights, held_weights) > _STALE:
            held_weights = weights.copy()
            inverse_root = _inverse_root(basis, held_weights, model.stiffness)
        _project(basis, pull, gradient)
        _add(gradient, -model.stiffness, c)
        _project(inverse_root, gradient, half_solved)
        _combine(inverse_root, half_solved, step)
        _combine(basis, step, change)
        size = _longest(change)

        # The stride is also 1/(1 − rate), and so says how far a step of this size still is from the end.
        if iteration:
            stride = _stride(last_step, step, last_gradient, gradient, stride)
        longest_stride = max(_STRIDE_MEMORY * longest_stride, min(stride, _MOST_STRIDE))
        converged = size * longest_stride < tolerance
        if model.accelerate and size < _SMALL_STEP * root_t:
            stride = max(min(stride, _LONGEST_MOVE * root_t / size), 1)
        else:
            stride = 1.0
        _add(c, stride, step)
        _add(v, stride, change)
        for axis in range(2):
            for row in range(rank):
                last_step[axis, row] = step[axis, row]
                last_gradient[axis, row] = gradient[axis, row]
    return iteration, converged, energy


@compiled
def _start(basis: Floats, shift: Floats) -> _State:
    """The field that is nearest to a uniform shift."""
    rank, n_dots = basis.shape
    state = _State(np.zeros((2, rank)), np.zeros((2, n_dots)), np.zeros((4, n_dots)))
    if shift[0] or shift[1]:
        for dot in range(n_dots):
            state.v[0, dot], state.v[1, dot] = shift[0], shift[1]
        inverse_root = _inverse_root(basis, np.ones(n_dots), _START_RIDGE)
        half_solved = np.empty((2, rank))
        _project(basis, state.v, state.c)
        _project(inverse_root, state.c, half_solved)
        _combine(inverse_root, half_solved, state.c)
        _combine(basis, state.c, state.v)
    return state


@compiled
def _present(dots: Floats) -> tuple[Floats, Ints]:
    """The dots that are not NaN, and their indices."""
    indices = np.empty(len(dots), dtype=np.int64)
    n_present = 0
    for index in range(len(dots)):
        if not np.isnan(dots[index, 0] + dots[index, 1]):
            indices[n_present] = index
            n_present += 1
    points = np.empty((2, n_present))
    for dot in range(n_present):
        points[0, dot], points[1, dot] = dots[indices[dot], 0], dots[indices[dot], 1]
    return points, indices


@compiled
def solve(
    first: Floats,
    second: Floats,
    starts: Floats,
    temperatures: Floats,
    model: Settings,
    dots: Floats,
    n_iterations: Ints,
    outcomes: Ints,
    last_energies: Floats,
    histories: Floats,
) -> None:
    """Fit each pair of frames, (pair, dot, 2), from a uniform start, at each falling temperature in turn.

    For every dot, ``dots`` gets v, the matched weight and the pull. Every pair gets its number of iterations,
    its outcome and its last free energy, and all its free energies if ``histories`` has room.
    """
    for pair in range(len(first)):
        x, indices = _present(first[pair])
        y, _ = _present(second[pair])
        n_dots = x.shape[1]
        if not n_dots or not y.shape[1]:
            continue
        basis = _basis(x, model.sigma, max(model.residue / n_dots, _LEAST_RESIDUE))
        if not len(basis):
            outcomes[pair] = TOO_NARROW
            return
        state = _start(basis, starts[pair])
        done = 0
        converged = False
        for stage, temperature in enumerate(temperatures):
            most_steps = model.max_iterations - done
            if stage < len(temperatures) - 1:
                most_steps = min(most_steps, _STAGE_STEPS)
            history = histories[pair, done:]
            n_steps, converged, energy = _descend(x, y, basis, state, temperature, model, most_steps, history)
            last_energies[pair] = energy
            done += n_steps
        n_iterations[pair] = done
        outcomes[pair] = CONVERGED if converged else UNFINISHED
        for dot in range(n_dots):
            for axis in range(2):
                dots[pair, indices[dot], axis] = state.v[axis, dot]
            for row in (_WEIGHT, _PULL_X, _PULL_Y):
                dots[pair, indices[dot], 2 + row] = state.sums[row, dot]
