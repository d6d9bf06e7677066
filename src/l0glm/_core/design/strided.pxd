from ..base.vmath cimport index

cdef enum:
    LINE = 1040  # neighbours in memory that are read together; a multiple of LANES
    ACROSS = 48  # columns of a column-major array that a thread takes at a time; likewise

ctypedef fused real:
    double
    float

ctypedef void (*Reader)(const char* line, index step, index n, double* out) noexcept nogil

cdef struct Layout:
    const char* data
    index row_step  # in bytes
    index column_step
    bint by_columns
    bint is_double  # and contiguous along its lines, like the next
    bint is_single
    Reader read

# A pass is cut into chunks of columns times slabs of rows.
cdef struct Grid:
    const Layout* layout
    index n, first, count
    index chunk, chunks, slabs

cdef struct Part:
    index first, count, first_row, end_row, slab


cdef Layout layout_of(array, int dtype_number) except *
cdef Grid cut(const Layout* layout, index n, index first, index count) noexcept nogil


cdef inline Part part_of(const Grid* grid, index item) noexcept nogil:
    cdef index first = item // grid.slabs * grid.chunk, slab = item % grid.slabs
    return Part(
        first, min(grid.chunk, grid.count - first),
        slab * grid.n // grid.slabs, (slab + 1) * grid.n // grid.slabs, slab,
    )


cdef inline const char* entry_at(const Layout* layout, index row, index column) noexcept nogil:
    return layout.data + row * layout.row_step + column * layout.column_step


cdef inline const double* line_at(
    const Layout* layout, index row, index column, bint down, index n, double* buffer
) noexcept nogil:
    """n entries from (row, column), down the column or along the row."""
    cdef const char* start = entry_at(layout, row, column)
    if layout.is_double and down == layout.by_columns:
        return <const double*>start
    layout.read(start, layout.row_step if down else layout.column_step, n, buffer)
    return buffer


cdef inline const void* real_line_at(
    const Layout* layout, index row, index column, index n, double* buffer
) noexcept nogil:
    """n neighbours in memory: as floats if the layout `is_single`, and else as doubles."""
    if layout.is_single:
        return entry_at(layout, row, column)
    return line_at(layout, row, column, layout.by_columns, n, buffer)
