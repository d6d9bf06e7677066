"""`Design.cross` for a strided array: tiles are standardised in the cache, then multiplied."""

from libc.float cimport FLT_MAX
from libc.string cimport memcpy, memset

from .strided cimport LINE, Layout, Part, entry_at, part_of, real, real_line_at
from .threads cimport spread_alike, worthwhile
from .vmath cimport LANES, NARROW, cross_6x16, pieces, squared_norm, vectorised

cdef enum:
    COLUMN_STEP = 1040  # between the columns of a tile: LINE, in an odd number of cache lines
    DEPTH = 96  # rows in a tile of a row-major array
    BREADTH = 192  # and its columns
    ROW_STEP = 208  # and likewise between its rows
    TOGETHER = 6  # rows that are standardised at once
    STREAMS = 8  # that the kernel prefetches
    CACHE_LINE = 64  # bytes

# How to standardise rows of single precision without widening them.
cdef struct Singles:
    float[LINE] centre
    float[LINE] scale
    float[LINE] rest

cdef struct Job:
    Grid grid
    void* probe
    float* roots
    float* out
    index stride
    float* norms  # NULL if not wanted

# What a thread needs for one part of the grid.
cdef struct Work:
    Part part
    float* tile
    float* products  # per column, padded to probe.stride
    float* norms
    Singles singles


cdef inline float round_to(
    double centre, double scale, real* rounded_centre, real* rounded_scale
) noexcept nogil:
    """Returns the `rest` of `standardised`: what the centre has lost to rounding."""
    rounded_centre[0] = <real>centre
    rounded_scale[0] = <real>(scale if real is double else min(scale, FLT_MAX))
    return <float>((centre - rounded_centre[0]) * rounded_scale[0])


cdef inline float standardised(real x, real centre, real scale, float rest) noexcept nogil:
    if real is double:
        return <float>((x - centre) * scale)
    else:
        return (x - centre) * scale - rest


cdef vectorised standardise_columns(
    const real** lines, const double* centres, const double* scales, const float* roots, index n,
    float* out,
) noexcept nogil:
    """NARROW at once, so that all their streams from memory move together."""
    cdef const real* x[NARROW]
    cdef real[NARROW] centre, scale
    cdef float[NARROW] rest, z
    cdef index i, j
    for j in range(NARROW):
        x[j] = lines[j]
        rest[j] = round_to(centres[j], scales[j], &centre[j], &scale[j])
    for i in range(n):
        for j in range(NARROW):
            z[j] = standardised(x[j][i], centre[j], scale[j], rest[j]) * roots[i]
        for j in range(NARROW):
            out[j * COLUMN_STEP + i] = z[j]


cdef vectorised standardise_rows(
    const real** lines, const real* centre, const real* scale, const float* rest,
    const float* roots, index n, float* out,
) noexcept nogil:
    """TOGETHER rows, which share the loads of their centres and scales."""
    cdef const real* x[TOGETHER]
    cdef float[TOGETHER] root, z
    cdef index i, j
    for i in range(TOGETHER):
        x[i], root[i] = lines[i], roots[i]
    for j in range(n):
        for i in range(TOGETHER):
            z[i] = standardised(x[i][j], centre[j], scale[j], rest[j]) * root[i]
        for i in range(TOGETHER):
            out[i * ROW_STEP + j] = z[i]


cdef vectorised add_squares(const float* tile, index rows, index n, float* out) noexcept nogil:
    cdef float[BREADTH] sums
    cdef index i, j
    for j in range(BREADTH):
        sums[j] = 0
    for i in range(rows):
        for j in range(BREADTH):
            sums[j] += tile[i * ROW_STEP + j] * tile[i * ROW_STEP + j]
    for j in range(n):
        out[j] += sums[j]


cdef inline void multiply(
    const Layout* layout, Probe probe, const Work* work, index row, index n, index place,
    const float* tile, const char** ahead, index ahead_step,
) noexcept nogil:
    """NARROW columns of a tile by all the probe's vectors, into the products from `place` on."""
    cdef index group
    for group in range(probe.stride // LANES):
        cross_6x16(
            tile, 1 if layout.by_columns else ROW_STEP, COLUMN_STEP if layout.by_columns else 1,
            probe.vectors + row * probe.stride + group * LANES, probe.stride, n,
            work.products + place * probe.stride + group * LANES, row > work.part.first_row,
            NULL if group else ahead, ahead_step,
        )


cdef void fill_columns(
    const Job* job, Probe probe, Work* work, index step, index gap, index row, index n
) noexcept nogil:
    """With every gap-th column of the part, from `step` on. The last may be repeated."""
    cdef const Layout* layout = job.grid.layout
    cdef double[NARROW * LINE] buffer
    cdef double[NARROW] centres, scales
    cdef const void* lines[NARROW]
    cdef index line, j
    for line in range(NARROW):
        j = job.grid.first + work.part.first + min(step + line * gap, work.part.count - 1)
        centres[line], scales[line] = probe.centre[j], probe.scale[j]
        lines[line] = real_line_at(layout, row, j, n, buffer + line * LINE)
    if layout.is_single:
        standardise_columns[float](
            <const float**>lines, centres, scales, job.roots + row, n, work.tile
        )
    else:
        standardise_columns[double](
            <const double**>lines, centres, scales, job.roots + row, n, work.tile
        )
    for line in range(NARROW if job.norms else 0):
        work.norms[step + line * gap] += squared_norm(work.tile + line * COLUMN_STEP, n)


cdef void cross_down(const Job* job, Probe probe, Work* work) noexcept nogil:
    """A tile's columns lie far apart, so that memory is read in NARROW long streams."""
    cdef const Layout* layout = job.grid.layout
    cdef Part part = work.part
    cdef index gap = pieces(part.count, NARROW), step, row, n, line, column
    cdef const char* ahead[STREAMS]
    for step in range(gap):
        row = part.first_row
        while row < part.end_row:
            n = min(LINE, part.end_row - row)
            fill_columns(job, probe, work, step, gap, row, n)
            for line in range(STREAMS):
                column = job.grid.first + part.first + step + min(line, NARROW - 1) * gap
                ahead[line] = (
                    entry_at(layout, row + n, column) if row + n < part.end_row
                    else entry_at(layout, part.first_row, column + 1)
                )
            multiply(
                layout, probe, work, row, n, step * NARROW, work.tile, ahead,
                STREAMS * layout.row_step,
            )
            row += n


cdef void fill_rows(
    const Job* job, Probe probe, Work* work, index row, index n, index offset, index count
) noexcept nogil:
    """With `count` of the part's columns, from `offset` on."""
    cdef const Layout* layout = job.grid.layout
    cdef index first = job.grid.first + work.part.first + offset, group, top, i, source
    cdef double[TOGETHER * BREADTH] buffer
    cdef const void* lines[TOGETHER]
    for group in range(pieces(n, TOGETHER)):
        top = group * TOGETHER
        for i in range(TOGETHER):  # the last few rows are padded with repeats
            source = row + min(top + i, n - 1)
            lines[i] = real_line_at(layout, source, first, count, buffer + i * BREADTH)
        if layout.is_single:
            standardise_rows[float](
                <const float**>lines, work.singles.centre + offset, work.singles.scale + offset,
                work.singles.rest + offset, job.roots + row + top, count,
                work.tile + top * ROW_STEP,
            )
        else:
            standardise_rows[double](
                <const double**>lines, probe.centre + first, probe.scale + first,
                work.singles.rest, job.roots + row + top, count, work.tile + top * ROW_STEP,
            )
    if job.norms:
        add_squares(work.tile, n, count, work.norms + offset)


cdef void multiply_rows(
    const Layout* layout, Probe probe, const Work* work, index row, index n, index offset,
    index count, const char* following,
) noexcept nogil:
    """Meanwhile the `following` tile is fetched, STREAMS rows at a time."""
    cdef index band = 0, fetched = 0, call, line
    cdef const char* ahead[STREAMS]
    for call in range(pieces(count, NARROW)):
        for line in range(STREAMS):
            ahead[line] = following + (band + line) * layout.row_step + fetched
        multiply(
            layout, probe, work, row, n, offset + call * NARROW, work.tile + call * NARROW,
            &ahead[0] if band < DEPTH else NULL, CACHE_LINE,
        )
        fetched += CACHE_LINE * (DEPTH // STREAMS)
        if fetched >= count * layout.column_step:
            band, fetched = band + STREAMS, 0


cdef void cross_along(const Job* job, Probe probe, Work* work) noexcept nogil:
    cdef const Layout* layout = job.grid.layout
    cdef Part part = work.part
    cdef index first = job.grid.first + part.first, row = part.first_row, n, piece, offset, count
    cdef index j
    for j in range(part.count if layout.is_single else 0):
        work.singles.rest[j] = round_to[float](
            probe.centre[first + j], probe.scale[first + j], &work.singles.centre[j],
            &work.singles.scale[j],
        )
    while row < part.end_row:
        n = min(DEPTH, part.end_row - row)
        for piece in range(pieces(part.count, BREADTH)):
            offset = piece * BREADTH
            count = min(BREADTH, part.count - offset)
            fill_rows(job, probe, work, row, n, offset, count)
            multiply_rows(
                layout, probe, work, row, n, offset, count,
                entry_at(layout, row, first + offset + count) if offset + count < part.count
                else entry_at(layout, row + n, first),
            )
        row += n


cdef inline index tile_size(const Layout* layout) noexcept nogil:
    return NARROW * COLUMN_STEP if layout.by_columns else DEPTH * ROW_STEP


cdef inline index partial_size(const Grid* grid, Probe probe) noexcept nogil:
    """One part's products and norms, in whole cache lines."""
    return grid.chunk * probe.stride + LANES * pieces(grid.chunk, LANES)


cdef vectorised add_floats(const float* x, float* out, index n) noexcept nogil:
    cdef index i
    for i in range(n):
        out[i] += x[i]


cdef void collect(const Job* job, Probe probe, Part part, float* partial) noexcept nogil:
    """Adds up the slabs for one chunk of columns, and turns the result to lie by vectors."""
    cdef index size = partial_size(&job.grid, probe), gap = pieces(part.count, NARROW)
    cdef index slab, line, step, v, j
    cdef int[LINE] places
    for slab in range(1, job.grid.slabs):
        add_floats(partial + slab * size, partial, size)
    for line in range(NARROW):
        for step in range(gap):
            j = step + line * gap
            places[j] = probe.stride * (step * NARROW + line if job.grid.layout.by_columns else j)
    for v in range(probe.n_vectors):
        for j in range(part.count):
            job.out[part.first + j + v * job.stride] = partial[places[j] + v]
    if job.norms:
        memcpy(
            job.norms + part.first, partial + job.grid.chunk * probe.stride,
            part.count * sizeof(float),
        )


cdef void cross_part(const Job* job, Probe probe, index item, int thread) noexcept nogil:
    """With one slab, a thread collects its products at once, and uses their room again."""
    cdef index size = partial_size(&job.grid, probe)
    cdef Work work
    work.part = part_of(&job.grid, item)
    work.tile = probe.tiles + thread * tile_size(job.grid.layout)
    work.products = probe.partial_products + (thread if job.grid.slabs == 1 else item) * size
    work.norms = work.products + job.grid.chunk * probe.stride
    cdef index written = NARROW * pieces(work.part.count, NARROW) * probe.stride
    memset(work.products + written, 0, (size - written) * sizeof(float))
    if job.grid.layout.by_columns:
        cross_down(job, probe, &work)
    else:
        cross_along(job, probe, &work)
    if job.grid.slabs == 1:
        collect(job, probe, work.part, work.products)


cdef void cross_item(void* job, index item, int thread) noexcept nogil:
    cross_part(<Job*>job, <Probe>(<Job*>job).probe, item, thread)


cdef int cross_array(
    Grid grid, Probe probe, float* out, index stride, float* norms
) except -1 nogil:
    cdef index tiles = probe.threads * tile_size(grid.layout), items = grid.chunks * grid.slabs, i
    cdef index size = partial_size(&grid, probe), chunk
    probe.floats(&probe.partial_products, (probe.threads if grid.slabs == 1 else items) * size)
    probe.floats(&probe.tiles, tiles + grid.n + TOGETHER)
    if probe.clean_tiles < tiles:  # the kernel reads spare columns, which must not slow it
        memset(probe.tiles, 0, tiles * sizeof(float))
        probe.clean_tiles = tiles
    cdef Job job = Job(grid, <void*>probe, probe.tiles + tiles, out, stride, norms)
    for i in range(grid.n + TOGETHER):
        job.roots[i] = <float>probe.root[i] if i < grid.n else 0
    spread_alike(cross_item, &job, items, worthwhile(probe.threads, 4.0 * grid.n * grid.count))
    for chunk in range(grid.chunks if grid.slabs > 1 else 0):
        i = chunk * grid.slabs
        collect(&job, probe, part_of(&grid, i), probe.partial_products + i * size)
    return 0
