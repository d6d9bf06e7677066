from .vmath cimport index

cdef enum:
    MOST_ARRAYS = 32

cdef struct Ranked:
    double key
    index item


cdef class Workspace:
    cdef void** _fields[MOST_ARRAYS]
    cdef int _n_fields
    cdef list _held

    cdef int reserve(self, void* field, index count, size_t itemsize) except -1 nogil
    cdef int doubles(self, double** field, index count) except -1 nogil
    cdef int floats(self, float** field, index count) except -1 nogil
    cdef int indices(self, index** field, index count) except -1 nogil
    cdef int flags(self, char** field, index count) except -1 nogil
    cdef int hold(self, void*** field, list objects) except -1


cdef void* address(object array, size_t itemsize) except? NULL
cdef void sort_ranked(Ranked* items, index count) noexcept nogil
cdef index keep_lowest(Ranked* items, index count, index wanted) noexcept nogil
