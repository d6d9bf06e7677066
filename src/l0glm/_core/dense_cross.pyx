"""`Design.cross` for a strided array: tiles are standardised in the cache, then multiplied."""

from libc.float cimport FLT_MAX
from libc.string cimport memset

from .strided cimport LINE, Layout, Part, entry_at, line_at, part_of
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

ctypedef fused real:
    double
    float

cdef struct Job:
    Grid grid
    void* probe
    float* roots
    float* products  # per slab and column, padded to probe.stride
    float* norms  # per slab and column; NULL if not wanted
    index room  # columns per slab in those two
    float* out
    float* out_norms
    index stride

# z = (x - centre) * scale - rest, where `rest` is what `centre` lost to single precision.
cdef struct Singles:
    float[LINE] centre
    float[LINE] scale
    float[LINE] rest


cdef void round_to_singles(Probe probe, index first, index count, Singles* out) noexcept nogil:
    cdef index j
    for j in range(count):
        out.centre[j] = <float>probe.centre[first + j]
        out.scale[j] = <float>min(probe.scale[first + j], FLT_MAX)
        out.rest[j] = <float>((probe.centre[first + j] - out.centre[j]) * out.scale[j])


cdef inline float standardised(real x, real centre, real scale, float rest) noexcept nogil:
    if real is double:
        return <float>((x - centre) * scale)
    else:
        return (x - centre) * scale - rest


cdef vectorised standardise_column(
    const real* x, real centre, real scale, float rest, const float* roots, index n, float* out
) noexcept nogil:
    cdef index i
    for i in range(n):
        out[i] = standardised(x[i], centre, scale, rest) * roots[i]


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
    const Layout* layout, Probe probe, const float* tile, index row, index n, float* products,
    const char** ahead, index ahead_step,
) noexcept nogil:
    """NARROW columns of a tile, by all the probe's vectors."""
    cdef index group
    for group in range(probe.stride // LANES):
        cross_6x16(
            tile, 1 if layout.by_columns else ROW_STEP, COLUMN_STEP if layout.by_columns else 1,
            probe.vectors + row * probe.stride + group * LANES, probe.stride, n,
            products + group * LANES, NULL if group else ahead, ahead_step,
        )


cdef void cross_down(
    const Job* job, Probe probe, Part part, const Singles* singles, float* tile
) noexcept nogil:
    """A tile's columns lie far apart, so that memory is read in NARROW long streams."""
    cdef const Layout* layout = job.grid.layout
    cdef index first = job.grid.first + part.first, gap = pieces(part.count, NARROW)
    cdef index place = part.slab * job.room + part.first, step, row, n, line, j
    cdef double[LINE] buffer
    cdef const char* ahead[STREAMS]
    for step in range(gap):
        row = part.first_row
        while row < part.end_row:
            n = min(LINE, part.end_row - row)
            for line in range(pieces(part.count - step, gap)):
                j = step + line * gap
                if layout.is_single:
                    standardise_column[float](
                        <const float*>entry_at(layout, row, first + j), singles.centre[j],
                        singles.scale[j], singles.rest[j], job.roots + row, n,
                        tile + line * COLUMN_STEP,
                    )
                else:
                    standardise_column[double](
                        line_at(layout, row, first + j, True, n, buffer), probe.centre[first + j],
                        probe.scale[first + j], 0, job.roots + row, n, tile + line * COLUMN_STEP,
                    )
                if job.norms:
                    job.norms[place + j] += squared_norm(tile + line * COLUMN_STEP, n)
            for line in range(STREAMS):
                j = first + step + min(line, NARROW - 1) * gap
                ahead[line] = (
                    entry_at(layout, row + n, j) if row + n < part.end_row
                    else entry_at(layout, part.first_row, j + 1)
                )
            multiply(
                layout, probe, tile, row, n, job.products + (place + step * NARROW) * probe.stride,
                ahead, STREAMS * layout.row_step,
            )
            row += LINE


cdef void fill_rows(
    const Job* job, Probe probe, index row, index n, index first, index count,
    const Singles* singles, index offset, float* tile,
) noexcept nogil:
    """`offset` is the place of column `first` in `singles`."""
    cdef const Layout* layout = job.grid.layout
    cdef double[TOGETHER * BREADTH] buffer
    cdef const void* lines[TOGETHER]
    cdef index group, top, i, source
    for group in range(pieces(n, TOGETHER)):
        top = group * TOGETHER
        for i in range(TOGETHER):  # the last few rows are padded with repeats
            source = row + min(top + i, n - 1)
            if layout.is_single:
                lines[i] = entry_at(layout, source, first)
            else:
                lines[i] = line_at(layout, source, first, False, count, buffer + i * BREADTH)
        if layout.is_single:
            standardise_rows[float](
                <const float**>lines, singles.centre + offset, singles.scale + offset,
                singles.rest + offset, job.roots + row + top, count, tile + top * ROW_STEP,
            )
        else:
            standardise_rows[double](
                <const double**>lines, probe.centre + first, probe.scale + first, singles.rest,
                job.roots + row + top, count, tile + top * ROW_STEP,
            )


cdef void multiply_rows(
    const Layout* layout, Probe probe, const float* tile, index row, index n, index count,
    float* products, const char* following,
) noexcept nogil:
    """Meanwhile the `following` tile is fetched, STREAMS rows at a time."""
    cdef index reach = CACHE_LINE * (DEPTH // STREAMS)  # bytes per row and call
    cdef index band = 0, offset = 0, call, line
    cdef const char* ahead[STREAMS]
    for call in range(pieces(count, NARROW)):
        for line in range(STREAMS):
            ahead[line] = following + (band + line) * layout.row_step + offset
        multiply(
            layout, probe, tile + call * NARROW, row, n, products + call * NARROW * probe.stride,
            &ahead[0] if band < DEPTH else NULL, CACHE_LINE,
        )
        offset += reach
        if offset >= count * layout.column_step:
            band, offset = band + STREAMS, 0


cdef void cross_along(
    const Job* job, Probe probe, Part part, const Singles* singles, float* tile
) noexcept nogil:
    cdef const Layout* layout = job.grid.layout
    cdef index first = job.grid.first + part.first, place = part.slab * job.room + part.first
    cdef index row = part.first_row, n, piece, offset, count
    while row < part.end_row:
        n = min(DEPTH, part.end_row - row)
        for piece in range(pieces(part.count, BREADTH)):
            offset = piece * BREADTH
            count = min(BREADTH, part.count - offset)
            fill_rows(job, probe, row, n, first + offset, count, singles, offset, tile)
            if job.norms:
                add_squares(tile, n, count, job.norms + place + offset)
            multiply_rows(
                layout, probe, tile, row, n, count, job.products + (place + offset) * probe.stride,
                entry_at(layout, row, first + offset + count) if offset + count < part.count
                else entry_at(layout, row + n, first),
            )
        row += n


cdef inline index tile_size(const Layout* layout) noexcept nogil:
    return NARROW * COLUMN_STEP if layout.by_columns else DEPTH * ROW_STEP


cdef void cross_part(const Job* job, Probe probe, Part part, float* tile) noexcept nogil:
    cdef index place = part.slab * job.room + part.first
    cdef Singles singles
    memset(job.products + place * probe.stride, 0, job.grid.chunk * probe.stride * sizeof(float))
    if job.norms:
        memset(job.norms + place, 0, job.grid.chunk * sizeof(float))
    if job.grid.layout.is_single:
        round_to_singles(probe, job.grid.first + part.first, part.count, &singles)
    if job.grid.layout.by_columns:
        cross_down(job, probe, part, &singles, tile)
    else:
        cross_along(job, probe, part, &singles, tile)


cdef vectorised add_floats(const float* x, float* out, index n) noexcept nogil:
    cdef index i
    for i in range(n):
        out[i] += x[i]


cdef void collect(const Job* job, Probe probe, Part part) noexcept nogil:
    """Adds up the slabs for one chunk of columns, and turns the result to lie by vectors."""
    cdef index width = probe.stride, gap = pieces(part.count, NARROW), slab, v, j
    cdef float* products = job.products + part.first * width
    cdef int[LINE] places
    for slab in range(1, job.grid.slabs):
        add_floats(products + slab * job.room * width, products, job.grid.chunk * width)
    for j in range(part.count):
        places[j] = width * (j % gap * NARROW + j // gap if job.grid.layout.by_columns else j)
    for v in range(probe.n_vectors):
        for j in range(part.count):
            job.out[part.first + j + v * job.stride] = products[places[j] + v]
    if job.norms:
        memset(job.out_norms + part.first, 0, part.count * sizeof(float))
        for slab in range(job.grid.slabs):
            add_floats(
                job.norms + slab * job.room + part.first, job.out_norms + part.first, part.count
            )


cdef void cross_item(void* context, index item, int thread) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef float* tile = (<Probe>job.probe).tiles + thread * tile_size(job.grid.layout)
    cross_part(job, <Probe>job.probe, part_of(&job.grid, item), tile)
    if job.grid.slabs == 1:  # while its products are in this thread's cache
        collect(job, <Probe>job.probe, part_of(&job.grid, item))


cdef void collect_item(void* context, index chunk, int thread) noexcept nogil:
    cdef Job* job = <Job*>context
    collect(job, <Probe>job.probe, part_of(&job.grid, chunk * job.grid.slabs))


cdef int cross_array(
    Grid grid, Probe probe, float* out, index stride, float* norms
) except -1 nogil:
    cdef Job job
    cdef index tiles = probe.threads * tile_size(grid.layout), i
    job.grid, job.probe, job.room = grid, <void*>probe, grid.chunk * grid.chunks
    job.out, job.stride, job.out_norms = out, stride, norms
    probe.floats(&probe.partial_products, grid.slabs * job.room * (probe.stride + 1))
    job.products = probe.partial_products
    job.norms = job.products + grid.slabs * job.room * probe.stride if norms else NULL
    # The kernel always takes NARROW columns; spare ones must hold nothing that slows it.
    probe.floats(&probe.tiles, tiles + grid.n + TOGETHER)
    if probe.clean_tiles < tiles:
        memset(probe.tiles, 0, tiles * sizeof(float))
        probe.clean_tiles = tiles
    job.roots = probe.tiles + tiles
    for i in range(grid.n + TOGETHER):
        job.roots[i] = <float>probe.root[i] if i < grid.n else 0
    spread_alike(
        cross_item, &job, grid.chunks * grid.slabs,
        worthwhile(probe.threads, 4.0 * grid.n * grid.count),
    )
    if grid.slabs > 1:
        spread_alike(
            collect_item, &job, grid.chunks,
            worthwhile(probe.threads, 4.0 * grid.count * probe.n_vectors),
        )
    return 0
