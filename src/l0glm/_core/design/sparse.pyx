"""X in compressed sparse columns, with sorted rows and no repeats."""

from libc.math cimport sqrt

from ..base.memory cimport address
from ..base.threads cimport APART, spread, worthwhile
from ..base.vmath cimport fill, padded, pieces, total, vectorised, zero
from .design cimport Listing, Nonzeros, Probe

cdef enum:
    CHUNK = 32  # columns that one thread takes at a time

cdef struct Pass:
    void* design
    void* probe
    index first, count
    const double* weight
    const double* vector
    double total_weight, vector_sum
    index n_present
    double* mean
    double* deviation
    double* product
    float* products
    float* norms
    index stride


cdef void sum_column(SparseDesign design, const Pass* job, index j) noexcept nogil:
    cdef index first = design.start[job.first + j], end = design.start[job.first + j + 1], e
    cdef index n_stored = 0
    cdef double shift = 0, stored_weight = 0, stored_vector = 0, offset = 0, squares = 0
    cdef double product = 0, weight, distance
    for e in range(first, end):
        weight = job.weight[design.row[e]]
        n_stored += weight > 0
        stored_weight += weight
        shift += weight * design.value[e]
    shift /= job.total_weight
    # A second sweep about the mean stays accurate however far the column is from zero.
    for e in range(first, end):
        weight, distance = job.weight[design.row[e]], design.value[e] - shift
        offset += weight * distance
        squares += weight * distance * distance
        product += job.vector[design.row[e]] * distance
        stored_vector += job.vector[design.row[e]]
    if n_stored < job.n_present:
        offset -= (job.total_weight - stored_weight) * shift
        squares += (job.total_weight - stored_weight) * shift * shift
        product -= (job.vector_sum - stored_vector) * shift
    offset /= job.total_weight
    job.mean[j] = shift + offset
    job.deviation[j] = sqrt(abs(squares / job.total_weight - offset * offset))
    job.product[j] = product - offset * job.vector_sum


cdef void sum_chunk(void* context, index chunk, int thread) noexcept nogil:
    cdef Pass* job = <Pass*>context
    cdef index j
    for j in range(chunk * CHUNK, min((chunk + 1) * CHUNK, job.count)):
        sum_column(<SparseDesign>job.design, job, j)


cdef void cross_column(
    SparseDesign design, Probe probe, const Pass* job, index j, double* sums
) noexcept nogil:
    """sums[-1] takes the products with listed columns that nobody asked for."""
    cdef index column = job.first + j, e = design.start[column], end = design.start[column + 1]
    cdef index outputs = probe.n_listed + probe.n_vectors, step, row, v
    cdef double centre = probe.scaling.centre[column], norm = 0, z
    cdef Listing listing = probe.listing
    zero(sums - 1, outputs + 1)
    for step in range(design.n if centre else end - e):  # centring fills a column in
        row, z = step if centre else design.row[e], -centre
        if e < end and design.row[e] == row:
            z += design.value[e]
            e += 1
        z *= probe.scaling.scale[column]
        for v in range(probe.n_vectors):
            sums[probe.n_listed + v] += z * probe.vectors[row * probe.row_step + v]
        if job.norms:
            norm += probe.weight[row] * z * z
        if probe.n_listed:
            z *= probe.weight[row]
            sums[listing.slot[0]] += z
            for v in range(listing.start[row], listing.start[row + 1]):
                sums[listing.slot[listing.column[v]]] += z * listing.value[v]
    for v in range(outputs):
        job.products[j + v * job.stride] = <float>sums[v]
    if job.norms:
        job.norms[j] = <float>norm


cdef inline index scratch_size(Probe probe) noexcept nogil:
    return padded(probe.n_listed + probe.n_vectors + 1) + APART


cdef void cross_chunk(void* context, index chunk, int thread) noexcept nogil:
    cdef Pass* job = <Pass*>context
    cdef double* sums = (<Probe>job.probe).partial_sums + thread * scratch_size(<Probe>job.probe)
    cdef index j
    for j in range(chunk * CHUNK, min((chunk + 1) * CHUNK, job.count)):
        cross_column(<SparseDesign>job.design, <Probe>job.probe, job, j, sums + 1)


cdef vectorised scatter(
    SparseDesign design, index column, double centre, double scale, index first_row, index n_rows,
    double* out,
) noexcept nogil:
    """Writes the column's stored entries, standardised, as far as they lie within the rows."""
    cdef index count = design.start[column + 1] - design.start[column], e
    cdef const int* rows = design.row + design.start[column]
    cdef const double* values = design.value + design.start[column]
    while count and rows[count - 1] >= first_row + n_rows:
        count -= 1
    while count and rows[0] < first_row:
        rows, values, count = rows + 1, values + 1, count - 1
    if count and rows[count - 1] - rows[0] == count - 1:  # as in a band
        out += rows[0] - first_row
        for e in range(count):
            out[e] = (values[e] - centre) * scale
    else:
        for e in range(count):
            out[rows[e] - first_row] = (values[e] - centre) * scale


cdef class SparseDesign(Design):
    def __init__(self, index n, values, rows, starts):
        self._arrays = values, rows, starts
        self.value = <double*>address(values, sizeof(double))
        self.row = <int*>address(rows, sizeof(int))
        self.start = <index*>address(starts, sizeof(index))
        self.n, self.p = n, len(starts) - 1
        self.entries = self.start[self.p]
        self.sparse = True
        self.stretch = 1 << 15

    cdef bint may_centre(self, index column) noexcept nogil:
        """Centring fills a column in. One that is mostly zeros is well conditioned without."""
        return 2 * (self.start[column + 1] - self.start[column]) > self.n

    cdef Nonzeros nonzeros_of(self, index column) noexcept nogil:
        cdef index first = self.start[column]
        return Nonzeros(self.value + first, self.row + first, self.start[column + 1] - first)

    cdef int moments(
        self, Probe probe, const double* weight, const double* vector, index first, index count,
        double* mean, double* deviation, double* product,
    ) except -1 nogil:
        cdef Pass job
        cdef index i, entries = self.start[first + count] - self.start[first]
        job.design, job.first, job.count = <void*>self, first, count
        job.weight, job.vector, job.n_present = weight, vector, 0
        job.total_weight, job.vector_sum = total(weight, self.n), total(vector, self.n)
        job.mean, job.deviation, job.product = mean, deviation, product
        for i in range(self.n):
            job.n_present += weight[i] > 0
        spread(sum_chunk, &job, pieces(count, CHUNK), worthwhile(probe.team.threads, 8.0 * entries))
        return 0

    cdef int cross(
        self, Probe probe, index first, index count, float* out, index stride, float* norms
    ) except -1 nogil:
        cdef Pass job
        cdef index entries = self.start[first + count] - self.start[first]
        job.design, job.probe, job.first, job.count = <void*>self, <void*>probe, first, count
        job.products, job.stride, job.norms = out, stride, norms
        probe.doubles(&probe.partial_sums, probe.team.threads * scratch_size(probe))
        cdef int threads = worthwhile(probe.team.threads, 16.0 * entries)
        spread(cross_chunk, &job, pieces(count, CHUNK), threads)
        return 0

    cdef int gather(
        self, Probe probe, const index* columns, index count, index first_row, index n_rows,
        double* out, index stride,
    ) except -1 nogil:
        cdef index j
        cdef double centre, scale
        for j in range(count):
            centre, scale = probe.scaling.centre[columns[j]], probe.scaling.scale[columns[j]]
            if centre:
                fill(out + j * stride, -centre * scale, n_rows)
            else:
                zero(out + j * stride, n_rows)
            scatter(self, columns[j], centre, scale, first_row, n_rows, out + j * stride)
        return 0
