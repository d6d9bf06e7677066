"""X as a strided array, read in place."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport sqrt
from libc.stdint cimport uint64_t

from ..base.threads cimport spread_alike, worthwhile
from ..base.vmath cimport (
    STREAMS, add_row_moments, add_scaled, index, largest, moments_3, padded, pieces, position,
    total, vectorised, zero,
)
from .dense_cross cimport cross_array
from .design cimport Design, Probe
from .strided cimport (
    ACROSS, LINE, Grid, Layout, Part, cut, entry_at, layout_of, line_at, part_of, real_line_at,
)

import numpy as np

cdef enum:
    PASS_ENTRIES = 1 << 26  # read between two chances to interrupt
    LONGEST_STRETCH = 16 * LINE
    GATHERED_COLUMNS = 16  # that a thread takes at a time, in a column-major array
    GATHERED_ROWS = 64  # in a row-major one, whose cache lines must last until the next column
    RUN = 16  # entries that are tested for zero together

# With d = x - shift, the sums of w d, w d^2 and v d. The shift is the column's own value in the
# heaviest row, so that they stay accurate however far it is from zero.
cdef enum:
    FIRST
    SECOND
    PRODUCT
    SHIFT
    N_SUMS

cdef struct Sums:
    Grid grid
    const double* weight
    const double* vector
    index heaviest
    double* out  # for each slab, N_SUMS vectors over the columns
    index stride

cdef struct Gathering:
    Grid grid  # `first` is a row here
    const index* columns
    const double* centre
    const double* scale
    double* out
    index stride


cdef void sum_down(const Sums* job, Part part, double* out) noexcept nogil:
    """Three columns at a time, far apart, so that memory is read in three long streams."""
    cdef const Layout* layout = job.grid.layout
    cdef index first = job.grid.first + part.first, gap = pieces(part.count, 3)
    cdef index step, row, n, column, s, k
    cdef double[3 * LINE] buffer
    cdef const void* lines[3]
    cdef double[3] shift
    cdef double[9] sums
    for step in range(gap):
        row = part.first_row
        while row < part.end_row:
            n = min(LINE, part.end_row - row)
            for s in range(3):  # the last few columns are padded with repeats
                column = min(step + s * gap, part.count - 1)
                shift[s] = out[SHIFT * job.stride + column]
                lines[s] = real_line_at(layout, row, first + column, n, buffer + s * LINE)
            moments_3(lines, layout.is_single, shift, job.weight + row, job.vector + row, n, sums)
            for s in range(pieces(part.count - step, gap)):
                for k in range(3):
                    out[k * job.stride + step + s * gap] += sums[3 * s + k]
            row += LINE


cdef void sum_along(const Sums* job, Part part, double* out) noexcept nogil:
    """STREAMS rows at a time, each across the whole part."""
    cdef const Layout* layout = job.grid.layout
    cdef index first = job.grid.first + part.first, row = part.first_row, n, piece, count, s
    cdef double[STREAMS * LINE] buffer
    cdef const void* lines[STREAMS]
    cdef double[STREAMS] w, v
    while row < part.end_row:
        n = min(STREAMS, part.end_row - row)
        for s in range(STREAMS):  # the last few rows are padded with weightless repeats
            w[s] = job.weight[row + s] if s < n else 0
            v[s] = job.vector[row + s] if s < n else 0
        for piece in range(pieces(part.count, LINE)):
            count = min(LINE, part.count - piece * LINE)
            for s in range(STREAMS):
                lines[s] = real_line_at(
                    layout, row + min(s, n - 1), first + piece * LINE, count, buffer + s * LINE
                )
            add_row_moments(
                lines, layout.is_single, out + SHIFT * job.stride + piece * LINE, w, v, count,
                out + piece * LINE, job.stride,
            )
        row += STREAMS


cdef void sum_item(void* context, index item, int thread) noexcept nogil:
    cdef Sums* job = <Sums*>context
    cdef const Layout* layout = job.grid.layout
    cdef Part part = part_of(&job.grid, item)
    cdef double* out = job.out + N_SUMS * part.slab * job.stride + part.first
    cdef index k
    for k in range(SHIFT):
        zero(out + k * job.stride, part.count)
    layout.read(
        entry_at(layout, job.heaviest, job.grid.first + part.first), layout.column_step,
        part.count, out + SHIFT * job.stride,
    )
    if layout.by_columns:
        sum_down(job, part, out)
    else:
        sum_along(job, part, out)


cdef vectorised finish_moments(
    const double* sums, index stride, double share, double vector_sum, index count, double* mean,
    double* deviation, double* product,
) noexcept nogil:
    cdef double offset
    cdef index j
    for j in range(count):
        offset = sums[FIRST * stride + j] * share
        deviation[j] = sqrt(abs(sums[SECOND * stride + j] * share - offset * offset))
    for j in range(count):
        offset = sums[FIRST * stride + j] * share
        mean[j] = sums[SHIFT * stride + j] + offset
        product[j] = sums[PRODUCT * stride + j] - offset * vector_sum


cdef vectorised shift_and_scale(
    const double* x, double centre, double scale, index n, double* out
) noexcept nogil:
    cdef index i
    for i in range(n):
        out[i] = (x[i] - centre) * scale


cdef void gather_item(void* context, index item, int thread) noexcept nogil:
    cdef Gathering* job = <Gathering*>context
    cdef Part part = part_of(&job.grid, item)
    cdef index n = part.end_row - part.first_row, j, column
    cdef double* out
    for j in range(part.first, part.first + part.count):
        column, out = job.columns[j], job.out + j * job.stride + part.first_row
        shift_and_scale(
            line_at(job.grid.layout, job.grid.first + part.first_row, column, True, n, out),
            job.centre[column], job.scale[column], n, out,
        )


cdef index compress(
    const double* x, index first, index n, double* values, int* indices
) noexcept nogil:
    cdef index found = 0, run, start, i
    cdef uint64_t bits
    for run in range(pieces(n, RUN)):
        start = run * RUN
        bits = start + RUN > n
        for i in range(0 if bits else RUN):
            bits |= (<const uint64_t*>x)[start + i]
        if bits:
            for i in range(start, min(start + RUN, n)):
                values[found], indices[found] = x[i], first + i
                found += x[i] != 0
    return found


cdef class DenseDesign(Design):
    cdef object _array
    cdef Layout layout
    cdef Layout checking  # for `moments`, the pass that finds what is missing

    def __init__(self, array, int dtype_number, int checking_number):
        self._array, self.layout = array, layout_of(array, dtype_number)
        self.checking = layout_of(array, checking_number)
        self.n, self.p = array.shape
        self.entries = <double>self.n * self.p
        self.stretch = min(max(PASS_ENTRIES // max(self.n, 1), ACROSS), LONGEST_STRETCH)

    cdef int moments(
        self, Probe probe, const double* weight, const double* vector, index first, index count,
        double* mean, double* deviation, double* product,
    ) except -1 nogil:
        cdef Grid grid = cut(&self.checking, self.n, first, count)
        cdef int threads = worthwhile(probe.team.threads, self.n * count)
        cdef index heaviest = position(weight, largest(weight, self.n), self.n)
        cdef index stride = padded(count), slab, k
        if not self.layout.by_columns:  # the longer the runs, the faster memory is read
            grid.chunk = max(grid.chunk, pieces(count, 2 * threads))
            grid.chunks = pieces(count, grid.chunk)
        probe.doubles(&probe.partial_sums, N_SUMS * grid.slabs * stride)
        cdef double* sums = probe.partial_sums
        cdef Sums job = Sums(grid, weight, vector, heaviest, sums, stride)
        spread_alike(sum_item, &job, grid.chunks * grid.slabs, threads)
        for slab in range(1, grid.slabs):
            for k in range(SHIFT):
                add_scaled(1, sums + (N_SUMS * slab + k) * stride, sums + k * stride, count)
        finish_moments(
            sums, stride, 1 / total(weight, self.n), total(vector, self.n), count, mean, deviation,
            product,
        )
        return 0

    cdef int cross(
        self, Probe probe, index first, index count, float* out, index stride, float* norms
    ) except -1 nogil:
        return cross_array(cut(&self.layout, self.n, first, count), probe, out, stride, norms)

    cdef int gather(
        self, Probe probe, const index* columns, index count, index first_row, index n_rows,
        double* out, index stride,
    ) except -1 nogil:
        cdef bint down = self.layout.by_columns
        cdef index chunk = GATHERED_COLUMNS if down else count
        cdef Grid grid = Grid(
            &self.layout, n_rows, first_row, count, chunk, pieces(count, chunk),
            pieces(n_rows, LONGEST_STRETCH if down else GATHERED_ROWS),
        )
        cdef Gathering job = Gathering(
            grid, columns, probe.scaling.centre, probe.scaling.scale, out, stride
        )
        spread_alike(
            gather_item, &job, grid.chunks * grid.slabs,
            worthwhile(probe.team.threads, 4.0 * n_rows * count),
        )
        return 0

    def nonzeros(self, index most):
        """(values, indices, starts, by columns?) as in CSC or CSR; None if more than `most`."""
        cdef bint down = self.layout.by_columns
        cdef index lines = self.p if down else self.n, length = self.n if down else self.p
        cdef double[::1] values = np.empty(most + LINE)
        cdef int[::1] indices = np.empty(most + LINE, np.int32)
        cdef index[::1] starts = np.zeros(lines + 1, np.intp)
        cdef index found = 0, line, first, n
        cdef double[LINE] buffer
        cdef const double* x
        for line in range(lines):
            PyErr_CheckSignals()
            first = 0
            while first < length:
                n = min(LINE, length - first)
                x = line_at(
                    &self.layout, first if down else line, line if down else first, down, n, buffer
                )
                found += compress(x, first, n, &values[found], &indices[found])
                if found > most:
                    return None
                first += LINE
            starts[line + 1] = found
        return values.base[:found], indices.base[:found], starts.base, down
