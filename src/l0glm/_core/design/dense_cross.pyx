"""`Design.cross` for a strided array: tiles are standardised in the cache, then multiplied.

A tile holds single-precision rows, whichever way the array lies.
"""

from libc.float cimport FLT_MAX
from libc.string cimport memcpy, memset

from ..base.threads cimport APART, spread, worthwhile
from ..base.vmath cimport (
    LANES, NARROW, STREAMS, Ahead, add_squares, cross_6x16, in_groups, odd_lines, pieces, smallest,
    standardise_8, transpose_8, vectorised,
)
from .strided cimport LINE, Layout, Part, entry_at, part_of, real, real_line_at

cdef enum:
    DEPTH = 64  # rows in a tile of a row-major array; a column-major one's is LINE x LANES
    BREADTH = 256  # and its columns
    ROW_STEP = 272  # between its rows: an odd number of cache lines
    CACHE_LINE = 64  # bytes

cdef struct Job:
    Grid grid
    void* probe
    float* weight
    bint has_absent_rows
    float* out
    index stride
    float* norms  # NULL if not wanted

cdef struct Tile:
    index row, n, offset, count  # `offset` counts columns within the part

# What a thread needs for one part of the grid.
cdef struct Work:
    Part part
    float* tile
    float* products  # by vectors, and then the norms
    index stride
    # (x - centre) * scale - rest standardises. The first two hold floats if the array does.
    double[LINE] centre
    double[LINE] scale
    float[LINE] rest


cdef void round_standard(
    const double* centre, const double* scale, index count, real* rounded_centre,
    real* rounded_scale, float* rest,
) noexcept nogil:
    """`rest` gets what the centre loses to rounding. Spare columns come out as zeros."""
    cdef index j
    for j in range(count):
        rounded_centre[j] = <real>centre[j]
        rounded_scale[j] = <real>(scale[j] if real is double else min(scale[j], FLT_MAX))
        rest[j] = <float>((centre[j] - rounded_centre[j]) * rounded_scale[j])
    for j in range(count, LANES * pieces(count, LANES)):
        rounded_centre[j] = rounded_scale[j] = rest[j] = 0


cdef void fill_by_rows(
    const Grid* grid, Work* work, Tile tile, const real* centre, const real* scale
) noexcept nogil:
    cdef index first = grid.first + work.part.first + tile.offset, group, top, i, row
    cdef double[STREAMS * BREADTH] buffer
    cdef const void* lines[STREAMS]
    for group in range(pieces(tile.n, STREAMS)):
        top = group * STREAMS
        for i in range(STREAMS):  # the last few rows are padded with repeats
            row = tile.row + min(top + i, tile.n - 1)
            lines[i] = real_line_at(grid.layout, row, first, tile.count, buffer + i * BREADTH)
        standardise_8(
            lines, real is float, centre + tile.offset, scale + tile.offset,
            work.rest + tile.offset, tile.count, work.tile + top * ROW_STEP, ROW_STEP,
        )


cdef void fill_by_columns(
    const Grid* grid, Work* work, Tile tile, const real* centre, const real* scale
) noexcept nogil:
    cdef index half, offset, j, column
    cdef double[STREAMS * LINE] buffer
    cdef const void* lines[STREAMS]
    for half in range(LANES // STREAMS):
        offset = tile.offset + half * STREAMS
        for j in range(STREAMS):  # the last few columns are padded with repeats
            column = grid.first + work.part.first + min(offset + j, work.part.count - 1)
            lines[j] = real_line_at(grid.layout, tile.row, column, tile.n, buffer + j * LINE)
        transpose_8(
            lines, real is float, centre + offset, scale + offset, work.rest + offset, tile.n,
            work.tile + half * STREAMS,
        )


cdef void clear_absent(const double* weight, Tile tile, index step, float* out) noexcept nogil:
    """A row without weight may hold a number that single precision cannot."""
    cdef index i, strip
    for i in range(tile.n):
        if weight[i] == 0:
            for strip in range(pieces(tile.count, LANES)):
                memset(out + i * step + strip * LANES, 0, LANES * sizeof(float))


cdef inline index row_step(const Layout* layout) noexcept nogil:
    return LANES if layout.by_columns else ROW_STEP


cdef inline Tile tile_at(const Layout* layout, Part part, index row, index offset) noexcept nogil:
    return Tile(
        row, min(LINE if layout.by_columns else DEPTH, part.end_row - row),
        offset, min(LANES if layout.by_columns else BREADTH, part.count - offset),
    )


cdef Tile following(const Layout* layout, Part part, Tile tile) noexcept nogil:
    """Tiles go the way that memory does. After the last, `n` or `count` is zero."""
    cdef index below = tile.row + tile.n, beside = tile.offset + tile.count
    if layout.by_columns:
        if below < part.end_row:
            return tile_at(layout, part, below, tile.offset)
        return tile_at(layout, part, part.first_row, beside)
    if beside < part.count:
        return tile_at(layout, part, tile.row, beside)
    return tile_at(layout, part, below, 0)


cdef void multiply(
    const Job* job, Probe probe, Work* work, Tile tile, Tile upcoming
) noexcept nogil:
    """Meanwhile the `upcoming` tile is fetched, STREAMS of its lines at a time."""
    cdef const Layout* layout = job.grid.layout
    cdef bint down = layout.by_columns
    cdef index step = row_step(layout), lines = LANES if down else DEPTH
    cdef index entry = max(layout.row_step if down else layout.column_step, 1)  # bytes
    cdef index length = (tile.n if down else tile.count) * entry
    cdef const char* start = entry_at(
        layout, upcoming.row, job.grid.first + work.part.first + upcoming.offset
    )
    cdef index groups = pieces(probe.n_vectors, NARROW)
    # At the pace that takes all the calls, so that none has to wait for memory.
    cdef Ahead ahead = Ahead(
        start, layout.column_step if down else layout.row_step,
        min(pieces(LANES * entry, groups), CACHE_LINE),
    )
    cdef index line = 0, fetched = 0, strip, group, place
    for strip in range(pieces(tile.count, LANES)):
        place = tile.offset + strip * LANES
        for group in range(groups):
            ahead.start = start + line * ahead.step + fetched if line < lines else NULL
            cross_6x16(
                probe.vectors + tile.row + group * NARROW * probe.vector_step, 1,
                probe.vector_step, work.tile + strip * LANES, step, tile.n,
                work.products + group * NARROW * work.stride + place, work.stride,
                tile.row > work.part.first_row, ahead,
            )
            fetched += ahead.pace * pieces(tile.n, STREAMS)
            if fetched >= length:
                line, fetched = line + STREAMS, 0
        if job.norms:
            add_squares(
                work.tile + strip * LANES, step, job.weight + tile.row, tile.n,
                norms_of(probe, work.products, work.stride) + place,
            )


cdef inline float* norms_of(Probe probe, float* products, index stride) noexcept nogil:
    return products + in_groups(probe.n_vectors) * stride


cdef inline index partial_size(const Grid* grid, Probe probe) noexcept nogil:
    """One part's products and norms."""
    return (in_groups(probe.n_vectors) + 1) * odd_lines(grid.chunk)


cdef void cross_tiles(
    const Job* job, Probe probe, Work* work, real* centre, real* scale
) noexcept nogil:
    cdef const Layout* layout = job.grid.layout
    cdef index first = job.grid.first + work.part.first
    cdef Tile tile = tile_at(layout, work.part, work.part.first_row, 0), upcoming
    round_standard(
        probe.scaling.centre + first, probe.scaling.scale + first, work.part.count, centre, scale,
        work.rest,
    )
    while tile.n and tile.count:
        if layout.by_columns:
            fill_by_columns(&job.grid, work, tile, centre, scale)
        else:
            fill_by_rows(&job.grid, work, tile, centre, scale)
        if job.has_absent_rows:
            clear_absent(probe.weight + tile.row, tile, row_step(layout), work.tile)
        upcoming = following(layout, work.part, tile)
        multiply(job, probe, work, tile, upcoming)
        tile = upcoming


cdef vectorised add_floats(const float* x, float* out, index n) noexcept nogil:
    cdef index i
    for i in range(n):
        out[i] += x[i]


cdef void collect(const Job* job, Probe probe, Part part, float* partial) noexcept nogil:
    """Adds up the slabs for one chunk of columns, and writes the result out."""
    cdef index size = partial_size(&job.grid, probe), stride = odd_lines(job.grid.chunk), slab, v
    cdef size_t length = part.count * sizeof(float)
    for slab in range(1, job.grid.slabs):
        add_floats(partial + slab * (size + APART), partial, size)
    for v in range(probe.n_vectors):
        memcpy(job.out + part.first + v * job.stride, partial + v * stride, length)
    if job.norms:
        memcpy(job.norms + part.first, norms_of(probe, partial, stride), length)


cdef inline index tile_size(const Layout* layout) noexcept nogil:
    return (LINE * LANES if layout.by_columns else DEPTH * ROW_STEP) + APART


cdef void cross_part(const Job* job, Probe probe, index item, int thread) noexcept nogil:
    """With one slab, a thread collects its products at once, and uses their room again."""
    cdef index size = partial_size(&job.grid, probe)
    cdef Work work
    work.part, work.stride = part_of(&job.grid, item), odd_lines(job.grid.chunk)
    work.tile = probe.tiles + thread * tile_size(job.grid.layout)
    work.products = probe.partial_products
    work.products += (thread if job.grid.slabs == 1 else item) * (size + APART)
    if job.norms or job.grid.slabs > 1:
        memset(work.products, 0, size * sizeof(float))
    if job.grid.layout.is_single:
        cross_tiles(job, probe, &work, <float*>work.centre, <float*>work.scale)
    else:
        cross_tiles(job, probe, &work, &work.centre[0], &work.scale[0])
    if job.grid.slabs == 1:
        collect(job, probe, work.part, work.products)


cdef void cross_item(void* job, index item, int thread) noexcept nogil:
    cross_part(<Job*>job, <Probe>(<Job*>job).probe, item, thread)


cdef int cross_array(
    Grid grid, Probe probe, float* out, index stride, float* norms
) except -1 nogil:
    cdef index tiles = probe.team.threads * tile_size(grid.layout)
    cdef index items = grid.chunks * grid.slabs, i
    cdef index step = partial_size(&grid, probe) + APART, chunk
    probe.floats(&probe.partial_products, (probe.team.threads if grid.slabs == 1 else items) * step)
    probe.floats(&probe.tiles, tiles + grid.n)
    if probe.clean_tiles < tiles:  # the kernel reads spare columns, which must not slow it
        memset(probe.tiles, 0, tiles * sizeof(float))
        probe.clean_tiles = tiles
    cdef bint has_absent = smallest(probe.weight, grid.n) == 0
    cdef Job job = Job(grid, <void*>probe, probe.tiles + tiles, has_absent, out, stride, norms)
    for i in range(grid.n if norms else 0):
        job.weight[i] = <float>probe.weight[i]
    spread(cross_item, &job, items, worthwhile(probe.team.threads, 4.0 * grid.n * grid.count))
    for chunk in range(grid.chunks if grid.slabs > 1 else 0):
        i = chunk * grid.slabs
        collect(&job, probe, part_of(&grid, i), probe.partial_products + i * step)
    return 0
