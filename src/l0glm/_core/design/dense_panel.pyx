"""A panel stored as a matrix."""

from ..base.threads cimport spread, spread_alike, worthwhile
from ..base.vmath cimport (
    add_dots_1, add_dots_3, add_four, add_scaled, damped_squares, fill, index, largest_product,
    padded, pieces, vectorised, weighted_dot, zero,
)
from .design cimport Probe
from .panel cimport Panel

cdef enum:
    RUN = 512  # rows of three weighted columns that fit in the fastest cache
    MOST_LEFT = 64  # columns whose runs fit in the next one
    MOST_SLABS = 32
    MOST_PARTIAL = 1 << 14  # products that are worth keeping for each slab
    NEAR_ENTRIES = 1 << 17  # that a core's own cache holds
    FAR_ENTRIES = 1 << 21  # and the shared one
    POLLED_OPERATIONS = 1 << 29  # between two chances to interrupt

cdef struct Span:
    index first, end

cdef struct Matrix:
    double* data
    Span* spans  # per column: the rows outside which it is zero, as a peak is
    index n, stride

cdef struct Product:
    Matrix matrix
    const index* left
    index n_left, chunk, slabs
    double* partial  # the products of all slabs but the first
    const index* right  # NULL: the right side is `vectors`
    const double* vectors
    index n_right
    index lowest  # left columns before lowest + b are not needed for right column b
    const double* weight
    const double* coef
    index step
    double* out
    index stride

cdef struct Aiming:
    Matrix matrix
    const index* columns
    void* probe


cdef inline double* column_of(const Matrix* matrix, index column) noexcept nogil:
    return matrix.data + column * matrix.stride


cdef Span span_of(const double* x, index n) noexcept nogil:
    cdef Span span = Span(0, n)
    while span.first < n and x[span.first] == 0:
        span.first += 1
    while span.end > span.first and x[span.end - 1] == 0:
        span.end -= 1
    return span


cdef vectorised add_columns(const Product* job, index first, index n) noexcept nogil:
    cdef const double* x[4]
    cdef double[4] factor
    cdef double* out = job.out + first
    cdef index j = 0, k
    while j < job.n_left:
        for k in range(4):
            x[k] = column_of(&job.matrix, job.left[min(j + k, job.n_left - 1)]) + first
            factor[k] = job.coef[(j + k) * job.step] if j + k < job.n_left else 0
        add_four(factor, x, out, out, n)
        j += 4


cdef void add_run(void* context, index run, int thread) noexcept nogil:
    cdef Product* job = <Product*>context
    add_columns(job, run * 2 * RUN, min(2 * RUN, job.matrix.n - run * 2 * RUN))


cdef vectorised weigh(const double* x, const double* weight, index n, double* out) noexcept nogil:
    cdef index i
    for i in range(n):
        out[i] = weight[i] * x[i]


cdef Span weigh_right(
    const Product* job, index b, index width, Span rows, double* buffer
) noexcept nogil:
    """Weighs right columns [b, b + width), on those of the rows where any is not zero.

    The buffer is padded with zeros, as the columns are, so the kernels need no ragged end.
    """
    cdef Span used = Span(rows.end, rows.first), own
    cdef index k
    for k in range(width):
        own = job.matrix.spans[job.right[b + k]]
        used = Span(min(used.first, own.first // 8 * 8), max(used.end, own.end))
    used = Span(max(used.first, rows.first), min(used.end, rows.end))
    cdef index n = max(used.end - used.first, 0)
    for k in range(width):
        weigh(
            column_of(&job.matrix, job.right[b + k]) + used.first, job.weight + used.first, n,
            buffer + k * (RUN + 8),
        )
        zero(buffer + k * (RUN + 8) + n, 8)
    return Span(used.first, used.first + 8 * pieces(n, 8))


cdef void multiply_run(
    const Product* job, index first, index end, Span rows, double* buffer
) noexcept nogil:
    """Adds these rows to the products of left columns [first, end)."""
    cdef const double* right = buffer
    cdef index right_stride = RUN + 8 if job.right else job.matrix.n, b = 0, width, low
    cdef Span used = rows
    while b < job.n_right and job.lowest + b < end:
        width, low = min(3, job.n_right - b), max(first, job.lowest + b)
        if job.right:
            used = weigh_right(job, b, width, rows, buffer)
        else:
            right = job.vectors + b * right_stride + rows.first
        if width == 1:
            add_dots_1(
                job.matrix.data + used.first, job.matrix.stride, job.left + low, end - low, right,
                used.end - used.first, job.out + low + b * job.stride,
            )
        else:
            add_dots_3(
                job.matrix.data + used.first, job.matrix.stride, job.left + low, end - low, right,
                right_stride, width, used.end - used.first, job.out + low + b * job.stride,
                job.stride,
            )
        b += 3


cdef void multiply_item(void* context, index item, int thread) noexcept nogil:
    """One chunk of the left columns, on one slab of the rows."""
    cdef Product job = (<Product*>context)[0]
    cdef index chunks = pieces(job.n_left, job.chunk), slab = item // chunks, b
    # The last chunks of a triangle are the longest, so they go first.
    cdef index end = job.n_left - item % chunks * job.chunk, first = max(end - job.chunk, 0)
    cdef index length = 8 * pieces(job.matrix.n, 8 * job.slabs), row = slab * length
    cdef index end_row = min(row + length, job.matrix.n)
    cdef double[3 * (RUN + 8) + 8] storage
    cdef double* buffer = storage + (-<size_t>&storage[0] % 64) // sizeof(double)
    if slab:
        job.stride = padded(job.n_left)
        job.out = job.partial + (slab - 1) * job.n_right * job.stride
    for b in range(job.n_right):
        zero(job.out + first + b * job.stride, end - first)
    while row < end_row:
        multiply_run(&job, first, end, Span(row, min(row + RUN, end_row)), buffer)
        row += RUN


cdef void aim_column(void* context, index item, int thread) noexcept nogil:
    cdef Aiming* job = <Aiming*>context
    (<Probe>job.probe).load(item, column_of(&job.matrix, job.columns[item]), 1, True)


cdef class DensePanel(Panel):
    cdef Matrix matrix
    cdef double* _partial

    cdef int _multiply(self, Product* job) except -1 nogil:
        """Threads share the rows if there are many, and else the left columns."""
        cdef double operations = self.n * job.n_left * (job.n_right + 2.0) / 4
        cdef int threads = worthwhile(self.team.threads, operations)
        cdef index shares = threads if job.lowest < 0 or threads == 1 else 2 * threads
        cdef index stride = padded(job.n_left), b
        cdef double* out
        if job.n_left == 0:
            return 0
        job.slabs = 1
        if job.n_left * job.n_right <= MOST_PARTIAL:
            job.slabs = max(2 * min(self.n // (4 * RUN), MOST_SLABS // 2), 1)
        if job.slabs == 1:
            shares *= pieces(job.n_left, shares * MOST_LEFT)
            job.chunk = 4 * pieces(job.n_left, 4 * shares)
            spread(multiply_item, job, pieces(job.n_left, job.chunk), threads)
            return 0
        self.doubles(&self._partial, (job.slabs - 1) * job.n_right * stride)
        job.partial, job.chunk = self._partial, MOST_LEFT
        spread_alike(multiply_item, job, job.slabs * pieces(job.n_left, job.chunk), threads)
        for b in range((job.slabs - 1) * job.n_right):
            out = job.out + b % job.n_right * job.stride
            add_scaled(1, job.partial + b * stride, out, job.n_left)
        return 0

    cdef int reset(self, index first_row, index n) except -1 nogil:
        self.first_row, self.n, self.count = first_row, n, 1
        self.matrix.n, self.matrix.stride = n, padded(n)
        self.doubles(&self.matrix.data, self.matrix.stride)
        zero(self.matrix.data + n, self.matrix.stride - n)
        fill(self.matrix.data, 1, n)
        self.reserve(&self.matrix.spans, 1, sizeof(Span))
        self.matrix.spans[0] = Span(0, n)
        return 0

    cdef int append(self, const index* columns, index count) except -1 nogil:
        cdef index most = max(self.design.stretch // 4, 16), first = 0
        self.doubles(&self.matrix.data, (self.count + count) * self.matrix.stride)
        while first < count:
            self.team.poll()
            self.design.gather(
                self.probe, columns + first, min(most, count - first), self.first_row, self.n,
                column_of(&self.matrix, self.count + first), self.matrix.stride,
            )
            first += most
        self.reserve(&self.matrix.spans, self.count + count, sizeof(Span))
        for first in range(self.count, self.count + count):
            self.matrix.spans[first] = span_of(column_of(&self.matrix, first), self.n)
            zero(column_of(&self.matrix, first) + self.n, self.matrix.stride - self.n)
        self.count += count
        return 0

    cdef index batch_size(self) noexcept nogil:
        cdef index entries = self.n * self.count
        if entries < NEAR_ENTRIES:
            return 1 if entries < NEAR_ENTRIES // 4 else 3
        return 9 if entries < FAR_ENTRIES else 24

    cdef void add_product(
        self, const index* columns, index count, const double* coef, index step, double* out
    ) noexcept nogil:
        cdef Product job
        job.matrix, job.left, job.n_left = self.matrix, columns, count
        job.coef, job.step, job.out = coef, step, out
        spread_alike(
            add_run, &job, pieces(self.n, 2 * RUN), worthwhile(self.team.threads, self.n * count)
        )

    cdef int correlate(
        self, const index* columns, index count, const double* vectors, index n_vectors,
        double* out, index stride,
    ) except -1 nogil:
        cdef Product job
        job.matrix, job.left, job.n_left, job.lowest = self.matrix, columns, count, -n_vectors
        job.right, job.vectors, job.n_right = NULL, vectors, n_vectors
        job.out, job.stride = out, stride
        return self._multiply(&job)

    cdef int gram(
        self, const index* left, index n_left, const index* right, index n_right,
        const double* weight, double* out, index stride,
    ) except -1 nogil:
        cdef bint symmetric = left == right and n_left == n_right
        cdef index most = max(POLLED_OPERATIONS // (self.n * n_left + 1), 12), first = 0, a, b
        cdef Product job
        job.matrix, job.left, job.n_left = self.matrix, left, n_left
        job.weight, job.stride = weight, stride
        while first < n_right:
            self.team.poll()
            job.right, job.n_right = right + first, min(most, n_right - first)
            job.lowest = first if symmetric else -n_right
            job.out = out + first * stride
            self._multiply(&job)
            first += most
        if symmetric:
            for b in range(n_right):
                for a in range(b):
                    out[a + b * stride] = out[b + a * stride]
        return 0

    cdef double norm(self, index column, const double* weight) noexcept nogil:
        cdef Span span = self.matrix.spans[column]
        cdef const double* x = column_of(&self.matrix, column) + span.first
        return weighted_dot(x, x, weight + span.first, span.end - span.first)

    cdef double damped_norm(self, index column, const double* weight, double step) noexcept nogil:
        return damped_squares(column_of(&self.matrix, column), weight, step, self.n)

    cdef double reach(self, index column, const double* factor) noexcept nogil:
        return largest_product(column_of(&self.matrix, column), factor, self.n)

    cdef int aim(self, const index* columns, index count, index n_more) except -1 nogil:
        cdef Aiming job = Aiming(self.matrix, columns, <void*>self.probe)
        self.probe.make_room(self.design, 0, count + n_more)
        spread_alike(aim_column, &job, count, worthwhile(self.team.threads, self.n * count))
        return 0
