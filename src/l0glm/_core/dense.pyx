"""X as a strided array of any machine number type, read in place one tile at a time."""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport sqrt
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memset

from .design cimport LANES, Design, Probe
from .memory cimport address
from .threads cimport spread, worthwhile
from .vmath cimport (
    add_scaled, cross_6x16, index, pieces, shifted_moments, squared_norm, total, vectorised, zero,
)

import numpy as np

cdef enum:
    LINE = 1032  # neighbours in memory that are read together; a multiple of NARROW
    TILE_STEP = 1040  # between the lines of a tile
    ACROSS = 48  # lines that a thread takes at a time
    ROWS = 8  # that are summed together, in a row-major array
    NARROW = 6  # columns in the product kernel
    ENOUGH_ITEMS = 16  # with fewer column chunks, threads share the rows too
    LEAST_SLAB = 512
    PASS_ENTRIES = 1 << 26  # read between two chances to interrupt

ctypedef fused number:
    double
    float
    int8_t
    uint8_t
    int16_t
    uint16_t
    int32_t
    int64_t

ctypedef void (*Reader)(const char* line, index step, index n, double* out) noexcept nogil

DTYPES = ("float64", "float32", "int8", "uint8", "int16", "uint16", "int32", "int64")


cdef vectorised widen(const number* line, index step, index n, double* out) noexcept nogil:
    cdef index i
    if step == sizeof(number):
        for i in range(n):
            out[i] = line[i]
    else:
        for i in range(n):
            out[i] = (<const number*>(<const char*>line + i * step))[0]


cdef Reader[8] READERS
READERS[:] = [
    <Reader>widen[double], <Reader>widen[float], <Reader>widen[int8_t], <Reader>widen[uint8_t],
    <Reader>widen[int16_t], <Reader>widen[uint16_t], <Reader>widen[int32_t],
    <Reader>widen[int64_t],
]

cdef struct Layout:
    const char* data
    index row_step  # in bytes
    index column_step
    bint by_columns
    Reader read

# One pass, cut into chunks of columns times slabs of rows.
cdef struct Pass:
    const Layout* layout
    void* probe
    index n, first, count, chunk, slabs
    index room  # count, rounded up to whole chunks
    const double* weight
    const double* vector
    const double* shift
    bint wants_norms
    float* products
    float* norms
    index stride
    const index* columns
    double* gathered

cdef struct Part:
    index first, count, first_row, end_row, slab


cdef inline const char* entry_at(const Layout* layout, index row, index column) noexcept nogil:
    return layout.data + row * layout.row_step + column * layout.column_step


cdef inline const double* line_at(
    const Layout* layout, index row, index column, bint down, index n, double* buffer
) noexcept nogil:
    """n entries from (row, column), down the column or along the row."""
    cdef const char* start = entry_at(layout, row, column)
    cdef index step = layout.row_step if down else layout.column_step
    if layout.read == READERS[0] and step == sizeof(double):
        return <const double*>start
    layout.read(start, step, n, buffer)
    return buffer


cdef inline Part part_of(const Pass* job, index item) noexcept nogil:
    cdef index first = item // job.slabs * job.chunk, slab = item % job.slabs
    return Part(
        first, min(job.chunk, job.count - first),
        slab * job.n // job.slabs, (slab + 1) * job.n // job.slabs, slab,
    )


cdef vectorised add_row_moments(
    const double** rows, const double* shift, const double* w, const double* v, index n,
    double* out,
) noexcept nogil:
    """`shifted_moments` across ROWS rows at once; the three sums lie LINE apart."""
    cdef double[3 * LINE] sums  # a local array, which the compiler knows to overlap no row
    cdef double first, second, product, d
    cdef index r, j
    for j in range(n):
        first = second = product = 0
        for r in range(ROWS):
            d = rows[r][j] - shift[j]
            first += w[r] * d
            second += w[r] * d * d
            product += v[r] * d
        sums[j], sums[LINE + j], sums[2 * LINE + j] = first, second, product
    for r in range(3):
        add_scaled(1, sums + r * LINE, out + r * LINE, n)


cdef void sum_part(void* context, index item, int thread) noexcept nogil:
    cdef Pass* job = <Pass*>context
    cdef Part part = part_of(job, item)
    cdef const double* shift = job.shift + part.first
    cdef index row = part.first_row, column = job.first + part.first, n, j, s
    cdef double[3 * LINE] sums
    cdef double[ROWS * LINE] buffer
    cdef const double* rows[ROWS]
    cdef double[3] line_sums
    cdef double[ROWS] w, v
    for s in range(3):
        zero(sums + s * LINE, part.count)
    while row < part.end_row:
        n = min(LINE if job.layout.by_columns else ROWS, part.end_row - row)
        if job.layout.by_columns:
            for j in range(part.count):
                shifted_moments(
                    line_at(job.layout, row, column + j, True, n, buffer), shift[j],
                    job.weight + row, job.vector + row, n, line_sums,
                )
                for s in range(3):
                    sums[s * LINE + j] += line_sums[s]
        else:
            for s in range(ROWS):  # the last few rows are padded with weightless repeats
                w[s] = job.weight[row + s] if s < n else 0
                v[s] = job.vector[row + s] if s < n else 0
                rows[s] = line_at(
                    job.layout, row + min(s, n - 1), column, False, part.count, buffer + s * LINE
                )
            add_row_moments(rows, shift, w, v, part.count, sums)
        row += n
    cdef double* out = (<Probe>job.probe).partial_sums + 3 * (part.slab * job.count + part.first)
    for j in range(part.count):
        for s in range(3):
            out[3 * j + s] = sums[s * LINE + j]


cdef vectorised standardise_column(
    const double* x, double centre, double scale, const double* root, index n, float* out
) noexcept nogil:
    cdef index i
    for i in range(n):
        out[i] = <float>((x[i] - centre) * scale * root[i])


cdef vectorised standardise_row(
    const double* x, const double* centre, const double* scale, double root, index n,
    float* out, float* norms,
) noexcept nogil:
    cdef index j
    for j in range(n):
        out[j] = <float>((x[j] - centre[j]) * scale[j] * root)
    if norms:
        for j in range(n):
            norms[j] += out[j] * out[j]


cdef void cross_columns(
    const Pass* job, Probe probe, index column, index count, index row, index n, index next_row,
    index next_column, float* tile, float* products, float* norms,
) noexcept nogil:
    """Up to NARROW columns of X by n <= LINE rows, while the next such tile is fetched."""
    cdef index piece = pieces(n, NARROW), line, lane, first
    cdef double[LINE] buffer
    for line in range(count):
        standardise_column(
            line_at(job.layout, row, column + line, True, n, buffer), probe.centre[column + line],
            probe.scale[column + line], probe.root + row, n, tile + line * TILE_STEP,
        )
        if norms:
            norms[line] += squared_norm(tile + line * TILE_STEP, n)
    for line in range(NARROW):
        first = min(line * piece, n)
        for lane in range(probe.stride // LANES):
            cross_6x16(
                tile + first, 1, TILE_STEP,
                probe.vectors + (row + first) * probe.stride + lane * LANES, probe.stride,
                min(piece, n - first), products + lane * LANES,
                entry_at(job.layout, next_row, next_column + line),
                0 if lane else NARROW * job.layout.row_step,
            )


cdef void cross_rows(
    const Pass* job, Probe probe, index column, index count, index row, index n,
    float* tile, float* products, float* norms,
) noexcept nogil:
    """Up to ACROSS rows of X by count <= LINE columns, while the next rows are fetched."""
    cdef index line, lane, first = 0
    cdef double[LINE] buffer
    for line in range(n):
        standardise_row(
            line_at(job.layout, row + line, column, False, count, buffer), probe.centre + column,
            probe.scale + column, probe.root[row + line], count, tile + line * TILE_STEP, norms,
        )
    while first < count:
        for lane in range(probe.stride // LANES):
            cross_6x16(
                tile + first, TILE_STEP, 1, probe.vectors + row * probe.stride + lane * LANES,
                probe.stride, n, products + first * probe.stride + lane * LANES,
                entry_at(job.layout, row + n, column + first), 0 if lane else job.layout.row_step,
            )
        first += NARROW


cdef void cross_part(const Pass* job, Probe probe, Part part, float* tile) noexcept nogil:
    """A column's partial results are its products, padded to probe.stride; norms follow them."""
    cdef index row = part.first_row, column = job.first + part.first, n, j
    cdef index place = part.slab * job.room + part.first
    cdef float* products = probe.partial_products + place * probe.stride
    cdef float* norms = probe.partial_products + job.slabs * job.room * probe.stride + place
    cdef bint is_last
    memset(products, 0, job.chunk * probe.stride * sizeof(float))
    memset(norms, 0, job.chunk * sizeof(float))
    while row < part.end_row:
        n = min(LINE if job.layout.by_columns else ACROSS, part.end_row - row)
        j = 0
        while job.layout.by_columns and j < part.count:
            is_last = j + NARROW >= part.count and row + n < part.end_row
            cross_columns(
                job, probe, column + j, min(NARROW, part.count - j), row, n,
                row + n if is_last else row, column if is_last else column + j + NARROW,
                tile, products + j * probe.stride, norms + j if job.wants_norms else NULL,
            )
            j += NARROW
        if not job.layout.by_columns:
            cross_rows(
                job, probe, column, part.count, row, n, tile, products,
                norms if job.wants_norms else NULL,
            )
        row += n


cdef inline index tile_size(const Layout* layout) noexcept nogil:
    return TILE_STEP * (NARROW if layout.by_columns else ACROSS)


cdef void cross_item(void* context, index item, int thread) noexcept nogil:
    cdef Pass* job = <Pass*>context
    cdef float* tile = (<Probe>job.probe).tiles + thread * tile_size(job.layout)
    cross_part(job, <Probe>job.probe, part_of(job, item), tile)


cdef void collect_item(void* context, index item, int thread) noexcept nogil:
    """Adds up the slabs for one chunk of columns, and turns the result to lie by vectors."""
    cdef Pass* job = <Pass*>context
    cdef Part part = part_of(job, item * job.slabs)
    cdef index width = (<Probe>job.probe).stride, slab, v, j
    cdef float* products = (<Probe>job.probe).partial_products
    cdef float* norms = products + job.slabs * job.room * width
    for slab in range(1, job.slabs):
        for j in range(part.first * width, (part.first + part.count) * width):
            products[j] += products[slab * job.room * width + j]
        for j in range(part.first, part.first + part.count):
            norms[j] += norms[slab * job.room + j]
    for v in range((<Probe>job.probe).n_vectors):
        for j in range(part.first, part.first + part.count):
            job.products[j + v * job.stride] = products[j * width + v]
    if job.wants_norms:
        for j in range(part.first, part.first + part.count):
            job.norms[j] = norms[j]


cdef vectorised shift_and_scale(
    const double* x, double centre, double scale, index n, double* out
) noexcept nogil:
    cdef index i
    for i in range(n):
        out[i] = (x[i] - centre) * scale


cdef void gather_item(void* context, index item, int thread) noexcept nogil:
    cdef Pass* job = <Pass*>context
    cdef Part part = part_of(job, item)
    cdef index n = part.end_row - part.first_row, j, column
    cdef double* out
    for j in range(part.first, part.first + part.count):
        column, out = job.columns[j], job.gathered + j * job.stride + part.first_row
        shift_and_scale(
            line_at(job.layout, job.first + part.first_row, column, True, n, out),
            (<Probe>job.probe).centre[column], (<Probe>job.probe).scale[column], n, out,
        )


cdef class DenseDesign(Design):
    """`dtype_number` is the place of the array's dtype in DTYPES."""

    cdef object _array
    cdef Layout layout

    def __init__(self, array, int dtype_number):
        cdef Py_buffer view
        PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
        self._array = array
        self.n, self.p = view.shape[0], view.shape[1]
        self.layout = Layout(
            <const char*>view.buf, view.strides[0], view.strides[1],
            abs(view.strides[0]) <= abs(view.strides[1]) or self.p < 8, READERS[dtype_number],
        )
        PyBuffer_Release(&view)
        self.entries = <double>self.n * self.p
        self.stretch = min(max(PASS_ENTRIES // max(self.n, 1), ACROSS), 16 * LINE)

    cdef index plan(self, Pass* job, Probe probe, index first, index count) noexcept nogil:
        """Returns the number of items."""
        job.layout, job.probe = &self.layout, <void*>probe
        job.n, job.first, job.count = self.n, first, count
        job.chunk = ACROSS
        if not self.layout.by_columns:
            job.chunk = NARROW * pieces(count, NARROW * pieces(count, LINE))
        cdef index chunks = pieces(count, job.chunk)
        job.slabs = max(min(ENOUGH_ITEMS // chunks, self.n // LEAST_SLAB), 1)
        return chunks * job.slabs

    cdef int moments(
        self, Probe probe, const double* weight, const double* vector, index first, index count,
        double* mean, double* deviation, double* product,
    ) except -1 nogil:
        cdef Pass job
        cdef index items = self.plan(&job, probe, first, count), heaviest = 0, j, slab
        # Sums about one of a column's own values stay accurate however far it is from zero.
        for j in range(self.n):
            if weight[j] > weight[heaviest]:
                heaviest = j
        job.weight, job.vector = weight, vector
        job.shift = line_at(&self.layout, heaviest, first, False, count, mean)
        probe.doubles(&probe.partial_sums, 3 * job.slabs * count)
        spread(sum_part, &job, items, worthwhile(probe.threads, self.n * count))

        cdef double* sums = probe.partial_sums
        cdef double share = 1 / total(weight, self.n), vector_sum = total(vector, self.n), offset
        for slab in range(1, job.slabs):
            for j in range(3 * count):
                sums[j] += sums[3 * slab * count + j]
        for j in range(count):
            offset = sums[3 * j] * share
            mean[j] = job.shift[j] + offset
            deviation[j] = sqrt(abs(sums[3 * j + 1] * share - offset * offset))
            product[j] = sums[3 * j + 2] - offset * vector_sum
        return 0

    cdef int cross(
        self, Probe probe, index first, index count, float* out, index stride, float* norms
    ) except -1 nogil:
        cdef Pass job
        cdef index items = self.plan(&job, probe, first, count)
        job.products, job.stride, job.norms, job.wants_norms = out, stride, norms, norms != NULL
        job.room = job.chunk * (items // job.slabs)
        # The kernel always takes NARROW columns; spare ones must hold nothing that slows it.
        probe.floats(&probe.tiles, probe.threads * tile_size(&self.layout))
        memset(probe.tiles, 0, probe.threads * tile_size(&self.layout) * sizeof(float))
        probe.floats(&probe.partial_products, job.slabs * job.room * (probe.stride + 1))
        spread(cross_item, &job, items, worthwhile(probe.threads, 4.0 * self.n * count))
        spread(
            collect_item, &job, items // job.slabs,
            worthwhile(probe.threads, 4.0 * count * probe.n_vectors),
        )
        return 0

    cdef int gather(
        self, Probe probe, const index* columns, index count, index first_row, index n_rows,
        double* out, index stride,
    ) except -1 nogil:
        cdef Pass job
        job.layout, job.probe = &self.layout, <void*>probe
        job.n, job.first, job.count = n_rows, first_row, count
        job.columns, job.gathered, job.stride = columns, out, stride
        # Across rows, a short slab keeps its cache lines for the next column.
        job.chunk = 16 if self.layout.by_columns else count
        job.slabs = pieces(n_rows, 16 * LINE if self.layout.by_columns else 64)
        spread(
            gather_item, &job, pieces(count, job.chunk) * job.slabs,
            worthwhile(probe.threads, 4.0 * n_rows * count),
        )
        return 0

    def nonzeros(self, index most):
        """(values, indices, starts, by columns?) as in CSC or CSR; None if more than `most`."""
        cdef bint down = self.layout.by_columns
        cdef index lines = self.p if down else self.n, length = self.n if down else self.p
        arrays = np.empty(most + LINE), np.empty(most + LINE, np.int32), np.zeros(
            lines + 1, np.intp
        )
        cdef double* values = <double*>address(arrays[0], sizeof(double))
        cdef int* indices = <int*>address(arrays[1], sizeof(int))
        cdef index* starts = <index*>address(arrays[2], sizeof(index))
        cdef index found = 0, line, first, n
        cdef double[LINE] buffer
        cdef const double* x
        with nogil:
            for line in range(lines):
                first = 0
                while first < length and found <= most:
                    n = min(LINE, length - first)
                    x = line_at(
                        &self.layout, first if down else line, line if down else first, down, n,
                        buffer,
                    )
                    found += compress(x, first, n, values + found, indices + found)
                    first += n
                starts[line + 1] = found
        if found > most:
            return None
        return arrays[0][:found], arrays[1][:found], arrays[2], down


cdef index compress(
    const double* x, index first, index n, double* values, int* indices
) noexcept nogil:
    cdef index found = 0, start = 0, i
    cdef uint64_t bits
    while start < n:
        bits = 0
        for i in range(start, min(start + 16, n)):
            bits |= (<const uint64_t*>x)[i]
        if bits:
            for i in range(start, min(start + 16, n)):
                values[found], indices[found] = x[i], first + i
                found += x[i] != 0
        start += 16
    return found
