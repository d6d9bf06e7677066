"""A panel stored by columns and, for Gram matrices, by rows."""

from libc.math cimport fabs
from libc.string cimport memcpy, memset

from ..base.threads cimport APART, spread, worthwhile
from ..base.vmath cimport add_scaled, dot, fill, padded, pieces, weighted_dot, zero
from .design cimport Listing, Nonzeros

cdef enum:
    CHUNK = 8  # columns that one thread takes at a time
    GATHER_COST = 6  # of an indexed access, in vectorised operations

cdef struct Product:
    void* panel
    const index* left
    index n_left
    const index* right
    const double* vectors
    index n_right
    double* out
    index stride


cdef void correlate_chunk(void* context, index chunk, int thread) noexcept nogil:
    cdef Product* job = <Product*>context
    cdef index a, v
    for a in range(chunk * CHUNK, min((chunk + 1) * CHUNK, job.n_left)):
        for v in range(job.n_right):
            job.out[a + v * job.stride] = (<SparsePanel>job.panel).times(
                job.left[a], job.vectors + v * (<SparsePanel>job.panel).n
            )


cdef void gram_column(SparsePanel panel, const Product* job, index b, double* sums) noexcept nogil:
    cdef double* out = job.out + b * job.stride
    cdef index column = job.right[b], a, e, other
    cdef double z
    if column == 0:
        for a in range(job.n_left):
            out[a] = panel.times(job.left[a], job.vectors)
        return
    zero(sums, panel.count)
    for e in range(panel.start[column], panel.start[column + 1]):
        z = panel.value[e] * job.vectors[panel.row[e]]
        sums[0] += z
        for other in range(panel.row_start[panel.row[e]], panel.row_start[panel.row[e] + 1]):
            sums[panel.row_column[other]] += z * panel.row_value[other]
    for a in range(job.n_left):
        out[a] = sums[job.left[a]]


cdef void gram_item(void* context, index b, int thread) noexcept nogil:
    cdef Product* job = <Product*>context
    cdef index size = padded((<SparsePanel>job.panel).count) + APART
    gram_column(<SparsePanel>job.panel, job, b, (<SparsePanel>job.panel)._sums + thread * size)


cdef class SparsePanel(Panel):
    """It always covers all of the design's rows."""

    def __cinit__(self):
        self.is_sparse = True

    cdef int reset(self, index first_row, index n) except -1 nogil:
        cdef index i
        self.n = n
        self.indices(&self.start, 2)
        self.reserve(&self.row, n, sizeof(int))
        self.doubles(&self.value, n)
        self.start[0], self.start[1] = 0, n
        for i in range(n):
            self.row[i] = i
        fill(self.value, 1, n)
        return self.truncate(1)

    cdef int truncate(self, index count) except -1 nogil:
        self.count, self._listed = count, False
        return 0

    cdef int append(self, const index* columns, index count) except -1 nogil:
        cdef const double* centre = self.probe.scaling.centre
        cdef const double* scale = self.probe.scaling.scale
        cdef Nonzeros column
        cdef index j, e
        self.indices(&self.start, self.count + count + 1)
        cdef index* start = self.start + self.count
        for j in range(count):  # centring fills a column in
            column = self.design.nonzeros_of(columns[j])
            start[j + 1] = start[j] + (self.n if centre[columns[j]] else column.count)
        self.reserve(&self.row, start[count], sizeof(int))
        self.doubles(&self.value, start[count])
        for j in range(count):
            if centre[columns[j]]:
                self.design.gather(self.probe, columns + j, 1, 0, self.n, self.value + start[j], 0)
                memcpy(self.row + start[j], self.row, self.n * sizeof(int))
                continue
            column = self.design.nonzeros_of(columns[j])
            memcpy(self.row + start[j], column.rows, column.count * sizeof(int))
            for e in range(column.count):
                self.value[start[j] + e] = column.values[e] * scale[columns[j]]
        return self.truncate(self.count + count)

    cdef Nonzeros nonzeros_of(self, index column) noexcept nogil:
        cdef index first = self.start[column]
        return Nonzeros(self.value + first, self.row + first, self.start[column + 1] - first)

    cdef int list_rows(self) except -1 nogil:
        cdef index entries = self.start[self.count] - self.n, column, e, i, place
        if self._listed:
            return 0
        self.indices(&self.row_start, self.n + 2)
        self.reserve(&self.row_column, entries, sizeof(int))
        self.doubles(&self.row_value, entries)
        memset(self.row_start, 0, (self.n + 2) * sizeof(index))
        for e in range(self.n, self.n + entries):
            self.row_start[self.row[e] + 2] += 1
        for i in range(self.n):
            self.row_start[i + 2] += self.row_start[i + 1]
        for column in range(1, self.count):
            for e in range(self.start[column], self.start[column + 1]):
                place = self.row_start[self.row[e] + 1]
                self.row_start[self.row[e] + 1] = place + 1
                self.row_column[place], self.row_value[place] = column, self.value[e]
        self._listed = True
        return 0

    cdef double cost(self, const index* columns, index count) noexcept nogil:
        """Roughly the operations in one product with these columns."""
        cdef index j, entries = 0
        for j in range(count):
            entries += self.start[columns[j] + 1] - self.start[columns[j]]
        return GATHER_COST * entries

    cdef double times(self, index column, const double* vector) noexcept nogil:
        cdef index first = self.start[column], end = self.start[column + 1], e
        cdef double result = 0
        if end - first == self.n:
            return dot(self.value + first, vector, self.n)
        for e in range(first, end):
            result += self.value[e] * vector[self.row[e]]
        return result

    cdef void add_product(
        self, const index* columns, index count, const double* coef, index step, double* out
    ) noexcept nogil:
        cdef index j, e, first, end
        cdef double factor
        for j in range(count):
            first, end, factor = self.start[columns[j]], self.start[columns[j] + 1], coef[j * step]
            if end - first == self.n:
                add_scaled(factor, self.value + first, out, self.n)
            else:
                for e in range(first, end):
                    out[self.row[e]] += factor * self.value[e]

    cdef int correlate(
        self, const index* columns, index count, const double* vectors, index n_vectors,
        double* out, index stride,
    ) except -1 nogil:
        cdef Product job = Product(
            <void*>self, columns, count, NULL, vectors, n_vectors, out, stride
        )
        cdef int threads = worthwhile(self.team.threads, self.cost(columns, count) * n_vectors / 2)
        spread(correlate_chunk, &job, pieces(count, CHUNK), threads)
        return 0

    cdef int gram(
        self, const index* left, index n_left, const index* right, index n_right,
        const double* weight, double* out, index stride,
    ) except -1 nogil:
        cdef Product job = Product(<void*>self, left, n_left, right, weight, n_right, out, stride)
        self.team.poll()
        self.list_rows()
        self.doubles(&self._sums, self.team.threads * (padded(self.count) + APART))
        spread(gram_item, &job, n_right, worthwhile(self.team.threads, self.cost(right, n_right)))
        return 0

    cdef double norm(self, index column, const double* weight) noexcept nogil:
        cdef index first = self.start[column], end = self.start[column + 1], e
        cdef double result = 0
        if end - first == self.n:
            return weighted_dot(self.value + first, self.value + first, weight, self.n)
        for e in range(first, end):
            result += weight[self.row[e]] * self.value[e] * self.value[e]
        return result

    cdef double damped_norm(self, index column, const double* weight, double step) noexcept nogil:
        cdef index e
        cdef double result = 0, x
        for e in range(self.start[column], self.start[column + 1]):
            x = self.value[e]
            result += weight[self.row[e]] * x * x / (1 + fabs(step * x))
        return result

    cdef double reach(self, index column, const double* factor) noexcept nogil:
        cdef index e
        cdef double result = 0
        for e in range(self.start[column], self.start[column + 1]):
            result = max(result, fabs(self.value[e] * factor[self.row[e]]))
        return result

    cdef int aim(self, const index* columns, index count, index n_more) except -1 nogil:
        cdef index j
        self.list_rows()
        self.indices(&self._slot, self.count)
        for j in range(self.count):
            self._slot[j] = -1
        for j in range(count):
            self._slot[columns[j]] = j
        self.probe.listing = Listing(self.row_start, self.row_column, self.row_value, self._slot)
        return self.probe.make_room(self.design, count, n_more)

    cdef index bandwidth(self, const index* columns, index count) noexcept nogil:
        """How far apart in the list two overlapping columns can be, if sorted by first row."""
        cdef index width = 0, a, b, last_row
        for a in range(count):
            last_row = self.row[self.start[columns[a] + 1] - 1]
            b = a + width + 1
            while b < count and self.row[self.start[columns[b]]] <= last_row:
                b += 1
            width = b - a - 1
        return width

    cdef int band_gram(
        self, const index* columns, index count, index bandwidth, const double* weight, double* out
    ) except -1 nogil:
        """The weighted Gram matrix in LAPACK's lower band storage."""
        cdef index a, b, e, first, end
        self.doubles(&self._sums, self.n)
        zero(self._sums, self.n)
        zero(out, count * (bandwidth + 1))
        for b in range(count):
            first, end = self.start[columns[b]], self.start[columns[b] + 1]
            for e in range(first, end):
                self._sums[self.row[e]] = weight[self.row[e]] * self.value[e]
            for a in range(b, min(b + bandwidth + 1, count)):
                if self.row[self.start[columns[a]]] > self.row[end - 1]:
                    break
                out[a - b + b * (bandwidth + 1)] = self.times(columns[a], self._sums)
            for e in range(first, end):
                self._sums[self.row[e]] = 0
        return 0
