"""A strided array of any machine number type: how to read it, and how threads share it."""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport NAN
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t

from ..base.vmath cimport LANES, pieces, vectorised

cdef enum:
    ENOUGH_ITEMS = 32  # with fewer chunks of columns, threads share the rows too
    LEAST_SLAB = 512
    LEAST_ROW = 8  # with fewer columns, even a row-major array is read by columns

ctypedef fused number:
    double
    float
    int8_t
    uint8_t
    int16_t
    uint16_t
    int32_t
    int64_t

DTYPES = ("float64", "float32", "int8", "uint8", "int16", "uint16", "int32", "int64")

cpdef enum:
    GENOTYPES = 8  # after those of DTYPES, the number of int8 with a code for missing values
    MISSING_GENOTYPE = -127


cdef vectorised widen(const number* line, index step, index n, double* out) noexcept nogil:
    cdef index i
    if step == sizeof(number):
        for i in range(n):
            out[i] = line[i]
    else:
        for i in range(n):
            out[i] = (<const number*>(<const char*>line + i * step))[0]


cdef vectorised widen_genotypes(
    const int8_t* line, index step, index n, double* out
) noexcept nogil:
    cdef index i
    cdef unsigned char missing = False
    if step == 1:
        for i in range(n):
            missing |= line[i] == <int8_t>MISSING_GENOTYPE
    widen[int8_t](line, step, n, out)
    if missing or step != 1:
        for i in range(n):
            if out[i] == <int>MISSING_GENOTYPE:
                out[i] = NAN


cdef Reader[9] READERS
READERS[:] = [
    <Reader>widen[double], <Reader>widen[float], <Reader>widen[int8_t], <Reader>widen[uint8_t],
    <Reader>widen[int16_t], <Reader>widen[uint16_t], <Reader>widen[int32_t],
    <Reader>widen[int64_t], <Reader>widen_genotypes,
]


cdef Layout layout_of(array, int dtype_number) except *:
    """`dtype_number` is the place of the array's dtype in DTYPES, or GENOTYPES."""
    cdef Py_buffer view
    cdef Layout layout
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    layout.data, layout.read = <const char*>view.buf, READERS[dtype_number]
    layout.row_step, layout.column_step = view.strides[0], view.strides[1]
    layout.by_columns = abs(layout.row_step) <= abs(layout.column_step) or view.shape[1] < LEAST_ROW
    cdef bint is_contiguous = view.strides[0 if layout.by_columns else 1] == view.itemsize
    layout.is_double = is_contiguous and dtype_number == DTYPES.index("float64")
    layout.is_single = is_contiguous and dtype_number == DTYPES.index("float32")
    PyBuffer_Release(&view)
    return layout


cdef Grid cut(const Layout* layout, index n, index first, index count) noexcept nogil:
    cdef index chunk = ACROSS, shares
    if not layout.by_columns:  # an even number of equal chunks, so that two threads end together
        shares = 2 * pieces(count, 2 * LINE) if count > LINE else 1
        chunk = LANES * pieces(count, LANES * shares)
    cdef index chunks = pieces(count, chunk)
    cdef index slabs = max(min(ENOUGH_ITEMS // chunks, n // LEAST_SLAB), 1)
    return Grid(layout, n, first, count, chunk, chunks, slabs)
