"""X as PLINK packs it: four two-bit calls to a byte, column after column.

The passes never unpack it. For each place in a column, a table holds what each of the 256 bytes
would add to a cache line of sums. Many columns share the table, so a byte costs one addition.
"""

from libc.math cimport sqrt
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy, memset

from ..base.threads cimport APART, spread_alike, spread_watched, worthwhile
from ..base.vmath cimport index, pieces, total, vectorised
from .design cimport Design, Probe
from .strided cimport real

import numpy as np

cpdef enum:  # PLINK's codes, by copies of the first allele
    TWO = 0
    MISSING = 1
    ONE = 2
    NONE = 3

cdef enum:
    CODES = 4
    LINE = 64  # bytes in an entry of a table
    SINGLES = 16  # floats in it
    DOUBLES = 8
    PLACES = 8  # bytes of a column whose tables are in the cache together
    TABLE = 277  # lines between tables, so that their common bytes fall in other sets of it
    SLAB = 16  # that are moved together
    SLAB_ROWS = 64
    TILE_SLABS = 16  # that are fetched from the file together
    MOST_COLUMNS = 4096  # that share tables; with more, their sums would leave the cache
    LEAST_COLUMNS = 256

cdef uint64_t LOW_BITS = 0x5555555555555555ULL
# Times a single bit, its top six bits tell which.
cdef uint64_t DE_BRUIJN = 0x03F79D71B4CB0A89ULL
cdef uint8_t[64] ROW_OF_BIT
for bit in range(64):
    ROW_OF_BIT[(DE_BRUIJN << <int>bit) >> 58] = bit // 2 + 32 * (bit % 2)

cdef struct Calls:
    const uint8_t* data
    index n, length  # rows, and bytes per column
    const double* values  # per column, of each code
    const uint8_t* has_missing

cdef struct Pass:
    Calls calls
    void* probe
    index first, count, chunk
    index scratch  # doubles per thread
    const double* weight
    const double* vector
    double* by_code  # per column: the weight's sum for each code, and then the vector's
    float* out
    index stride

# One thread's share of a pass.
cdef struct Work:
    index first, count
    void* table
    void* fields  # for each two bits of a slab, what each code adds
    uint8_t* tile  # by slab, then by column
    int* gaps  # the missing calls in a slab
    void* sums

cdef struct Gathering:
    Calls calls
    const index* columns
    const double* centre
    const double* scale
    index first_row, n_rows
    double* out
    index stride


cdef inline index code_at(const uint8_t* column, index row) noexcept nogil:
    return (column[row >> 2] >> (2 * (row & 3))) & 3


cdef inline uint64_t count_low_bits(uint64_t word) noexcept nogil:
    word = (word + (word >> 2)) & 0x3333333333333333ULL
    return (((word + (word >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL) >> 56


cdef vectorised count_codes(const uint8_t* column, index n, index* counts) noexcept nogil:
    cdef uint64_t word, low = 0, high = 0, both = 0
    cdef index i
    for i in range(n // 32):
        memcpy(&word, column + 8 * i, 8)
        low += count_low_bits(word & LOW_BITS)
        high += count_low_bits((word >> 1) & LOW_BITS)
        both += count_low_bits(word & (word >> 1) & LOW_BITS)
    counts[<int>TWO] = n // 32 * 32 - (low + high - both)
    counts[<int>MISSING], counts[<int>ONE], counts[<int>NONE] = low - both, high - both, both
    for i in range(n // 32 * 32, n):
        counts[code_at(column, i)] += 1


def tally(const uint8_t[:, ::1] calls, index n):
    """Columns × codes: how many of the n rows have each."""
    cdef index[:, ::1] counts = np.empty((calls.shape[0], CODES), np.intp)
    cdef index j
    with nogil:
        for j in range(calls.shape[0]):
            count_codes(&calls[j, 0], n, &counts[j, 0])
    return np.asarray(counts)


cdef vectorised tabulate(const real* fields, real* table) noexcept nogil:
    cdef index lanes = LINE // sizeof(real), _place, a, b, lane
    cdef real[16 * SINGLES] low, high  # for each half of a byte
    for _place in range(PLACES):
        for a in range(CODES):
            for b in range(CODES):
                for lane in range(lanes):
                    low[(4 * a + b) * lanes + lane] = (
                        fields[b * lanes + lane] + fields[(4 + a) * lanes + lane]
                    )
                    high[(4 * a + b) * lanes + lane] = (
                        fields[(8 + b) * lanes + lane] + fields[(12 + a) * lanes + lane]
                    )
        for a in range(16):
            for b in range(16):
                for lane in range(lanes):
                    table[(16 * a + b) * lanes + lane] = (
                        low[b * lanes + lane] + high[a * lanes + lane]
                    )
        fields, table = fields + 16 * lanes, table + TABLE * lanes


cdef inline real entry(const real* table, const uint8_t* slab, index place) noexcept nogil:
    return (table + TABLE * place * (LINE // sizeof(real)))[slab[place] * (LINE // sizeof(real))]


cdef inline real four(const real* table, const uint8_t* slab, index place) noexcept nogil:
    """Spelled out, since compilers leave a loop over the places rolled."""
    return (entry(table, slab, place) + entry(table, slab, place + 1)) + (
        entry(table, slab, place + 2) + entry(table, slab, place + 3)
    )


cdef vectorised look_up(
    const real* table, const uint8_t* slab, index count, real* sums
) noexcept nogil:
    cdef index lanes = LINE // sizeof(real), _column, lane
    cdef real[SINGLES] own
    for _column in range(count):
        for lane in range(lanes):
            own[lane] = four(table + lane, slab, 0) + four(table + lane, slab, 4)
        for lane in range(lanes):
            sums[lane] += own[lane]
        slab, sums = slab + SLAB, sums + lanes


cdef void add_slab(Work* work, const uint8_t* slab, real* sums) noexcept nogil:
    cdef index part, first
    for part in range(SLAB // PLACES):
        first = part * PLACES
        tabulate(<real*>(<uint8_t*>work.fields + 4 * first * CODES * LINE), <real*>work.table)
        look_up(<real*>work.table, slab + first, work.count, sums)


cdef index fetch_tile(const Calls* calls, Work* work, index tile) noexcept nogil:
    """Returns its number of slabs. What lies past the last row is stale, and counts for nothing."""
    cdef index start = tile * TILE_SLABS * SLAB, j, slab
    cdef index length = min(TILE_SLABS * SLAB, calls.length - start), whole = length // SLAB
    cdef const uint8_t* column
    for j in range(work.count):
        column = calls.data + (work.first + j) * calls.length + start
        for slab in range(whole):
            memcpy(slab_at(work, slab) + j * SLAB, column + slab * SLAB, SLAB)
        if length % SLAB:
            memcpy(slab_at(work, whole) + j * SLAB, column + whole * SLAB, length % SLAB)
    return pieces(length, SLAB)


cdef inline uint8_t* slab_at(Work* work, index slab) noexcept nogil:
    return work.tile + slab * (work.count * SLAB + LINE)  # the extra line spreads them in the cache


cdef inline uint64_t four_bytes(const uint8_t* at) noexcept nogil:
    return at[0] | <uint64_t>at[1] << 8 | <uint64_t>at[2] << 16 | <uint64_t>at[3] << 24


cdef inline uint64_t missing_bits(const uint8_t* calls) noexcept nogil:
    """The low bit of each missing call among 32."""
    cdef uint64_t word = four_bytes(calls) | four_bytes(calls + 4) << 32
    return word & ~(word >> 1) & LOW_BITS


cdef index list_gaps(const uint8_t* slab, index count, int* gaps) noexcept nogil:
    """The missing calls, each as its column times SLAB_ROWS plus its row. Returns their number."""
    cdef index found = 0, j
    cdef uint64_t bits
    for j in range(count):
        bits = missing_bits(slab + j * SLAB) | missing_bits(slab + j * SLAB + 8) << 1
        while True:  # the first is written even if there is none, which spares a wrong guess
            gaps[found] = j * SLAB_ROWS + ROW_OF_BIT[((bits & -bits) * DE_BRUIJN) >> 58]
            found += bits != 0
            bits &= bits - 1
            if not bits:
                break
    return found


cdef vectorised add_gaps(
    const float* fields, const int* gaps, index count, float* sums
) noexcept nogil:
    cdef float[SINGLES] added
    cdef const float* row
    cdef float* own
    cdef index gap, lane
    for gap in range(count):
        row = fields + (<size_t>gaps[gap] % SLAB_ROWS * CODES + <int>ONE) * SINGLES
        own = sums + <size_t>gaps[gap] // SLAB_ROWS * SINGLES
        for lane in range(SINGLES):
            added[lane] = own[lane] + row[lane]
        memcpy(own, added, LINE)


cdef Work start_work(const Pass* job, index item, int thread, index lines) noexcept nogil:
    """With `lines` of sums per column, all zero."""
    cdef Work work
    cdef uint8_t* scratch = <uint8_t*>((<Probe>job.probe).partial_sums + thread * job.scratch)
    work.first = job.first + item * job.chunk
    work.count = min(job.chunk, job.count - item * job.chunk)
    work.table = scratch
    work.fields = scratch + PLACES * TABLE * LINE
    work.sums = <uint8_t*>work.fields + SLAB_ROWS * CODES * LINE
    work.tile = <uint8_t*>work.sums + lines * job.chunk * LINE
    work.gaps = <int*>(work.tile + TILE_SLABS * (pieces(job.chunk * SLAB, LINE) + 1) * LINE)
    memset(work.fields, 0, (SLAB_ROWS * CODES + lines * work.count) * LINE)
    return work


cdef int sum_by_code(void* context, index item, int thread) except -1 nogil:
    cdef Pass* job = <Pass*>context
    cdef Work work = start_work(job, item, thread, 1)
    cdef index n = job.calls.n, tile, slab, i, row, code
    cdef double* field
    for tile in range(pieces(n, TILE_SLABS * SLAB_ROWS)):
        (<Probe>job.probe).team.poll()
        for slab in range(fetch_tile(&job.calls, &work, tile)):
            for i in range(SLAB_ROWS):
                row = (tile * TILE_SLABS + slab) * SLAB_ROWS + i
                for code in range(CODES):
                    field = <double*>work.fields + (i * CODES + code) * DOUBLES
                    field[code] = job.weight[row] if row < n else 0
                    field[CODES + code] = job.vector[row] if row < n else 0
            add_slab(&work, slab_at(&work, slab), <double*>work.sums)
    memcpy(job.by_code + item * job.chunk * DOUBLES, work.sums, work.count * LINE)
    return 0


cdef void describe_slab(const Pass* job, Work* work, index group, index first_row) noexcept nogil:
    """For a group of the probe's vectors: each code adds the row once for each of its copies."""
    cdef index lanes = min((<Probe>job.probe).n_vectors - group * SINGLES, SINGLES), lane, i
    cdef index rows = min(SLAB_ROWS, job.calls.n - first_row), step = (<Probe>job.probe).vector_step
    cdef const float* vectors = vector_at(<Probe>job.probe, group * SINGLES) + first_row
    cdef float* field
    if rows < SLAB_ROWS:
        memset(work.fields, 0, SLAB_ROWS * CODES * LINE)
    for i in range(rows):
        field = <float*>work.fields + i * CODES * SINGLES
        for lane in range(lanes):
            field[<int>ONE * SINGLES + lane] = vectors[lane * step + i]
            field[<int>TWO * SINGLES + lane] = 2 * vectors[lane * step + i]


cdef inline const float* vector_at(Probe probe, index number) noexcept nogil:
    return probe.vectors + number * probe.vector_step


cdef int cross_chunk(void* context, index item, int thread) except -1 nogil:
    cdef Pass* job = <Pass*>context
    cdef index groups = pieces((<Probe>job.probe).n_vectors, SINGLES), tile, slab, group, j
    cdef Work work = start_work(job, item, thread, 2 * groups)
    cdef index size = work.count * SINGLES, n_gaps = 0
    cdef float* sums = <float*>work.sums  # by group: of the copies, then of the missing calls
    cdef bint has_missing = False
    for j in range(work.first, work.first + work.count):
        has_missing |= job.calls.has_missing[j]
    for tile in range(pieces(job.calls.n, TILE_SLABS * SLAB_ROWS)):
        (<Probe>job.probe).team.poll()
        for slab in range(fetch_tile(&job.calls, &work, tile)):
            if has_missing:
                n_gaps = list_gaps(slab_at(&work, slab), work.count, work.gaps)
            for group in range(groups):
                describe_slab(job, &work, group, (tile * TILE_SLABS + slab) * SLAB_ROWS)
                add_slab(&work, slab_at(&work, slab), sums + 2 * group * size)
                add_gaps(<float*>work.fields, work.gaps, n_gaps, sums + (2 * group + 1) * size)
    write_products(job, <Probe>job.probe, &work)
    return 0


cdef void write_products(const Pass* job, Probe probe, const Work* work) noexcept nogil:
    cdef index size = work.count * SINGLES, v, i, j, column
    cdef const float* sums
    cdef const double* value
    cdef double vector_sum, base
    for v in range(probe.n_vectors):
        sums, vector_sum = <float*>work.sums + 2 * (v // SINGLES) * size + v % SINGLES, 0
        for i in range(job.calls.n):
            vector_sum += vector_at(probe, v)[i]
        for j in range(work.count):
            column = work.first + j
            value = job.calls.values + CODES * column
            base = value[<int>NONE]
            job.out[column - job.first + v * job.stride] = <float>(probe.scaling.scale[column] * (
                (base - probe.scaling.centre[column]) * vector_sum
                + (value[<int>ONE] - base) * sums[j * SINGLES]
                + (value[<int>MISSING] - base) * sums[size + j * SINGLES]
            ))


cdef void gather_column(void* context, index item, int thread) noexcept nogil:
    cdef Gathering* job = <Gathering*>context
    cdef index column = job.columns[item], i = 0, k
    cdef const uint8_t* calls = job.calls.data + column * job.calls.length
    cdef double* out = job.out + item * job.stride
    cdef double[CODES] value
    cdef double[16][2] pairs
    cdef uint8_t byte
    for k in range(CODES):
        value[k] = (job.calls.values[CODES * column + k] - job.centre[column]) * job.scale[column]
    for k in range(16):
        pairs[k][0], pairs[k][1] = value[k & 3], value[k >> 2]
    while job.first_row % 4 == 0 and i + 4 <= job.n_rows:
        byte = calls[(job.first_row + i) >> 2]
        memcpy(out + i, pairs[byte & 15], 2 * sizeof(double))
        memcpy(out + i + 2, pairs[byte >> 4], 2 * sizeof(double))
        i += 4
    for k in range(i, job.n_rows):
        out[k] = value[code_at(calls, job.first_row + k)]


cdef inline double squares_about(
    double centre, const double* value, const double* weight
) noexcept nogil:
    cdef double squares = 0
    cdef index code
    for code in range(CODES):
        squares += weight[code] * (value[code] - centre) * (value[code] - centre)
    return squares


cdef class PackedDesign(Design):
    """`calls` has a row of bytes for each column, and `values` one of what its codes stand for.

    The value of ONE must lie midway between those of TWO and NONE.
    """

    cdef tuple _arrays
    cdef Calls calls

    def __init__(
        self, const uint8_t[:, ::1] calls, index n, const double[:, ::1] values,
        const uint8_t[::1] has_missing,
    ):
        self._arrays = calls, values, has_missing
        self.calls = Calls(&calls[0, 0], n, calls.shape[1], &values[0, 0], &has_missing[0])
        self.n, self.p, self.stretch = n, calls.shape[0], 8 * MOST_COLUMNS
        self.entries = <double>n * self.p

    cdef int _plan(
        self, Pass* job, Probe probe, index first, index count, index lines
    ) except -1 nogil:
        """Returns the number of threads. A column's sums do not depend on how it is shared out."""
        cdef int threads = worthwhile(probe.team.threads, <double>self.n * count / 4)
        cdef index chunks = threads * pieces(count, threads * MOST_COLUMNS)
        job.calls, job.probe, job.first, job.count = self.calls, <void*>probe, first, count
        job.chunk = max(pieces(count, chunks), min(count, LEAST_COLUMNS))
        job.scratch = APART + DOUBLES * (
            PLACES * TABLE + SLAB_ROWS * CODES + lines * job.chunk
            + TILE_SLABS * (pieces(job.chunk * SLAB, LINE) + 1)
            + pieces((job.chunk * SLAB_ROWS + 1) * sizeof(int), LINE)
        )
        probe.doubles(&probe.partial_sums, threads * job.scratch + DOUBLES * count)
        job.by_code = probe.partial_sums + threads * job.scratch
        return threads

    cdef const double* _sum_by_code(
        self, Probe probe, const double* weight, const double* vector, index first, index count
    ) except NULL nogil:
        cdef Pass job
        cdef int threads = self._plan(&job, probe, first, count, 1)
        job.weight, job.vector = weight, vector
        spread_watched(sum_by_code, &job, pieces(count, job.chunk), threads, probe.team.watch)
        return job.by_code

    cdef int moments(
        self, Probe probe, const double* weight, const double* vector, index first, index count,
        double* mean, double* deviation, double* product,
    ) except -1 nogil:
        cdef const double* sums = self._sum_by_code(probe, weight, vector, first, count)
        cdef const double* value = self.calls.values + CODES * first
        cdef double share = 1 / total(weight, self.n)
        cdef index j, code, commonest
        for j in range(count):
            commonest = 0  # about its value, so that a constant column has no spread at all
            for code in range(CODES):
                commonest = code if sums[code] > sums[commonest] else commonest
            mean[j], product[j] = value[commonest], 0
            for code in range(CODES):
                mean[j] += share * sums[code] * (value[code] - value[commonest])
            for code in range(CODES):
                product[j] += sums[CODES + code] * (value[code] - mean[j])
            deviation[j] = sqrt(share * squares_about(mean[j], value, sums))
            sums, value = sums + DOUBLES, value + CODES
        return 0

    cdef int cross(
        self, Probe probe, index first, index count, float* out, index stride, float* norms
    ) except -1 nogil:
        cdef Pass job
        cdef int threads = self._plan(
            &job, probe, first, count, 2 * pieces(probe.n_vectors, SINGLES)
        )
        job.out, job.stride = out, stride
        spread_watched(cross_chunk, &job, pieces(count, job.chunk), threads, probe.team.watch)
        if norms == NULL:
            return 0
        cdef const double* sums = self._sum_by_code(probe, probe.weight, probe.weight, first, count)
        cdef index j
        for j in range(first, first + count):
            norms[j - first] = <float>(probe.scaling.scale[j] ** 2 * squares_about(
                probe.scaling.centre[j], self.calls.values + CODES * j, sums + DOUBLES * (j - first)
            ))
        return 0

    cdef int gather(
        self, Probe probe, const index* columns, index count, index first_row, index n_rows,
        double* out, index stride,
    ) except -1 nogil:
        cdef Gathering job = Gathering(
            self.calls, columns, probe.scaling.centre, probe.scaling.scale, first_row, n_rows, out,
            stride,
        )
        spread_alike(gather_column, &job, count, worthwhile(probe.team.threads, n_rows * count))
        return 0
