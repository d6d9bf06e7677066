"""What a move would do to a tableau's deviance, without making it."""

from libc.math cimport fabs, sqrt

from ..base.linalg cimport cholesky, solve_lower
from ..base.vmath cimport add_scaled, copy, dot, largest, position, vectorised, zero
from ..problem.working_set cimport coefficients_in, first_coefficient
from ..refit.curvature cimport gram_column
from .tableau cimport CAUTION, COLLINEAR, WIDE, may_enter, update_squares, would_move

# The margins after another pivot are target + shift * row and diagonal + widen * row^2.
cdef struct Margins:
    const double* target
    const double* diagonal
    const double* row
    double shift, widen
    const double* lower
    const double* floor


cdef inline Margins margins_after(Tableau tableau, index j, const double* row) noexcept nogil:
    """Once coefficient j, with this row or residual column, has been swept; j may be -1."""
    cdef double widen = -1 / tableau.diagonal[j] if j >= 0 else 0
    return Margins(
        tableau.target, tableau.diagonal, row, widen * tableau.target[max(j, 0)], widen,
        tableau.working.lower, tableau.floor,
    )


cdef inline Margins margins_without(Tableau tableau, index j) noexcept nogil:
    if j < 0 or tableau.row_of[j] < 0:
        return margins_after(tableau, -1, tableau.target)
    return margins_after(tableau, j, tableau.rows + tableau.row_of[j] * tableau.stride)


cdef inline double pull_at(const Margins* margins, index j) noexcept nogil:
    return max(margins.target[j] + margins.shift * margins.row[j], margins.lower[j])


cdef inline double square_at(const Margins* margins, index j) noexcept nogil:
    return margins.diagonal[j] + margins.widen * margins.row[j] * margins.row[j]


cdef vectorised scalar_gains(
    Margins margins, const double* credit, index size, double* out
) noexcept nogil:
    cdef double caution = CAUTION, pull, square, gain
    cdef index j
    for j in range(size):
        pull, square = pull_at(&margins, j), square_at(&margins, j)
        gain = caution * credit[j] * pull * pull / square
        out[j] = gain if square > margins.floor[j] else 0


cdef vectorised count_rivals(
    Margins margins, const double* credit, double bar, index size, index* out
) noexcept nogil:
    """How many of `scalar_gains` are above `bar`, which needs no division."""
    cdef index count = 0, j
    cdef double pull, square
    for j in range(size):
        pull, square = pull_at(&margins, j), square_at(&margins, j)
        count += (square > margins.floor[j]) & (credit[j] * pull * pull > bar * square)
    out[0] = count


cdef double quadratic_form(
    double* matrix, double* vector, index size, const double* floor, const double* lower
) noexcept nogil:
    """v' inverse(M) v by elimination, without the pivots that floor and lower rule out."""
    cdef double result = 0, factor
    cdef index j, i
    if size > WIDE and (lower == NULL or largest(lower, size) < 0):
        for j in range(size):
            if matrix[j + j * size] > (floor[j] if floor else 0):
                matrix[j + j * size] *= 1 + COLLINEAR
            else:
                matrix[j + j * size], vector[j] = 1e300, 0
        j = cholesky(matrix, size, size)
        solve_lower(matrix, j, size, vector, False)
        return dot(vector, vector, j)
    for j in range(size):
        if matrix[j + j * size] > (floor[j] if floor else 0) and (
            lower == NULL or vector[j] > lower[j]
        ):
            result += vector[j] * vector[j] / matrix[j + j * size]
            for i in range(j + 1, size):
                factor = matrix[i + j * size] / matrix[j + j * size]
                vector[i] -= factor * vector[j]
                add_scaled(-factor, matrix + i + j * size, matrix + i + i * size, size - i)
    return result


cdef double block_cost(Tableau tableau, index block) noexcept nogil:
    cdef index first = first_coefficient(tableau.working, block)
    cdef index size = coefficients_in(tableau.working, block), a
    cdef const double* square = tableau.squares + tableau.working.square_start[block]
    for a in range(size * size):
        tableau.small[size + a] = -square[a]
    for a in range(size):
        tableau.small[a] = tableau.target[first + a]
        if tableau.row_of[first + a] < 0:
            tableau.small[size + a * (size + 1)] = 0
    return quadratic_form(tableau.small + size, tableau.small, size, NULL, NULL)


cdef int gains(Tableau tableau, index leaving, const double* credit, double* out) except -1 nogil:
    """How much each block would lower the deviance once `leaving` (or -1) has left."""
    if not tableau.working.scalar:
        return block_gains(tableau, leaving, credit, out)
    scalar_gains(margins_without(tableau, leaving), credit, tableau.size, out)
    if leaving >= 0:
        out[leaving] = 0
    return 0


cdef bint may_replace(
    Tableau tableau, index block, const double* credit, double lead
) noexcept nogil:
    """False if no swap of this block would lower the deviance by more than `lead`."""
    cdef index rivals = 1
    if tableau.working.scalar and tableau.row_of[block] >= 0:
        count_rivals(
            margins_without(tableau, block), credit, cost_of(tableau, block) + lead, tableau.size,
            &rivals,
        )
    return rivals > 0


cdef int block_gains(
    Tableau tableau, index leaving, const double* credit, double* out
) except -1 nogil:
    """Sweeps the leaving block out of a copy of the margins and of its own rows."""
    cdef index first = first_coefficient(tableau.working, leaving) if leaving >= 0 else 0
    cdef index size = coefficients_in(tableau.working, leaving) if leaving >= 0 else 0
    cdef index stride = tableau.stride, a, b, block
    if size > WIDE:
        zero(out, tableau.working.n_blocks)
        return 0
    tableau.doubles(&tableau.scratch, (1 + size) * stride + tableau.n_squares)
    cdef double* target = tableau.scratch
    cdef double* squares = target + stride
    cdef double* rows = squares + tableau.n_squares
    cdef double* row
    copy(tableau.target, target, tableau.size)
    copy(tableau.squares, squares, tableau.n_squares)
    for a in range(size):
        if tableau.row_of[first + a] >= 0:
            row = rows + a * stride
            copy(tableau.rows + tableau.row_of[first + a] * stride, row, tableau.size)
            for b in range(a):
                if tableau.row_of[first + b] >= 0:
                    add_scaled(
                        -row[first + b] / rows[b * stride + first + b], rows + b * stride,
                        row, tableau.size,
                    )
            add_scaled(-target[first + a] / row[first + a], row, target, tableau.size)
            update_squares(tableau.working, row, 1 / row[first + a], squares)

    for block in range(tableau.working.n_blocks):
        first = first_coefficient(tableau.working, block)
        size = coefficients_in(tableau.working, block)
        out[block] = 0
        if not credit[block] or block == leaving:
            continue
        if size <= WIDE or (leaving < 0 and tableau.row_of[first] < 0):
            out[block] = CAUTION * credit[block] * quadratic_form(
                squares + tableau.working.square_start[block], target + first, size,
                tableau.floor + first, tableau.working.lower + first,
            )
    return 0


cdef double best_pair(Tableau tableau, const double* credit, index* pair) except -1 nogil:
    """The two single columns that gain most together, and how much. It takes the whole Gram."""
    cdef double most = 0, gain
    cdef index j
    tableau.gram.fetch(tableau.working.all_columns, tableau.working.n_columns)
    tableau.doubles(&tableau.scratch, tableau.size)
    for j in range(1, tableau.size):
        if credit[j] and would_move(tableau, j):
            tableau.residualise(j, j, tableau.column)
            scalar_gains(margins_after(tableau, j, tableau.column), credit, j, tableau.scratch)
            gain = largest(tableau.scratch, j)
            if gain > 0 and gain + credit[j] * pivot_gain(tableau, j) > most:
                most = gain + credit[j] * pivot_gain(tableau, j)
                pair[0], pair[1] = j, position(tableau.scratch, gain, j)
    return most


cdef double pair_gain(Tableau tableau, index a, index b) except? -1 nogil:
    """Of two single columns entering together, from one new entry of the Gram matrix."""
    cdef double[4] square
    cdef double[2] pull
    cdef double[2] floor
    cdef double[2] lower
    cdef index r
    tableau.gram.block(&a, 1, &b, 1, square + 1, 1)
    for r in range(tableau.now.rank):
        square[1] -= (
            tableau.rows[r * tableau.stride + a] * gram_column(tableau.gram, tableau.owner[r])[b]
        )
    square[0], pull[0], floor[0] = tableau.diagonal[a], tableau.target[a], tableau.floor[a]
    square[3], pull[1], floor[1] = tableau.diagonal[b], tableau.target[b], tableau.floor[b]
    lower[0], lower[1] = tableau.working.lower[a], tableau.working.lower[b]
    return quadratic_form(square, pull, 2, floor, lower)


cdef double stand_in_correlation(Tableau tableau, index member) noexcept nogil:
    """The highest squared partial correlation of a single column in the model with one outside."""
    cdef Margins margins = margins_without(tableau, member)
    cdef double least = 1
    cdef index j
    for j in range(tableau.size):
        if may_enter(tableau, j):
            least = min(least, tableau.diagonal[j] / square_at(&margins, j))
    return 1 - least


cdef void spare_stand_ins(
    Tableau tableau, index member, const double* credit, double* out
) noexcept nogil:
    """A single column's add tests what the member lacks. That says little of a close stand-in."""
    cdef Margins margins = margins_without(tableau, member)
    cdef index j
    for j in range(tableau.size):
        out[j] = 1 if credit[j] and 2 * tableau.diagonal[j] < square_at(&margins, j) else credit[j]


cdef double share_explained(Tableau tableau) noexcept nogil:
    """The mean share of outsiders that the model accounts for, by their first entries."""
    cdef double explained = 0
    cdef index outsiders = 0, block, j
    for block in range(tableau.working.n_blocks):
        j = first_coefficient(tableau.working, block)
        if may_enter(tableau, j):
            explained += 1 - tableau.diagonal[j] / tableau.gram.squares[
                tableau.working.square_start[block]
            ]
            outsiders += 1
    return explained / max(outsiders, 1)


cdef double share_taken(Tableau tableau, const index* blocks, index count) noexcept nogil:
    """The same for the entrants since the tableau was saved, among these of the task's blocks."""
    cdef const double* before = tableau.saved.numbers + tableau.stride
    cdef double taken = 0
    cdef index outsiders = 0, k, j
    for k in range(count):
        j = first_coefficient(tableau.working, tableau.working.place[blocks[k]])
        if may_enter(tableau, j) and before[j] > 0:
            taken += 1 - tableau.diagonal[j] / before[j]
            outsiders += 1
    return taken / max(outsiders, 1)


cdef double estimate_correlation(Tableau tableau, index a, index b) noexcept nogil:
    """How correlated the estimates of two blocks of the model are, by their first entries."""
    cdef index i = first_coefficient(tableau.working, a), j = first_coefficient(tableau.working, b)
    if tableau.row_of[i] < 0 or tableau.row_of[j] < 0:
        return 0
    return fabs(tableau.rows[tableau.row_of[i] * tableau.stride + j]) / sqrt(
        tableau.diagonal[i] * tableau.diagonal[j]
    )
