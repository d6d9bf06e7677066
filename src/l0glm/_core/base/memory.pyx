"""Arrays that grow without the GIL, and their sorting."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uintptr_t
from libc.stdlib cimport free, qsort, realloc
from libc.string cimport memcpy, memmove

import numpy as np

cdef extern from "system.h" nogil:
    void system_prefer_huge_pages(void* start, size_t size)
    # So that AddressSanitizer sees an overrun into an array's spare room.
    void forbid "ASAN_POISON_MEMORY_REGION"(void* start, size_t size)
    void permit "ASAN_UNPOISON_MEMORY_REGION"(void* start, size_t size)

cdef enum:
    CACHE_LINE = 64
    SPARE = 3  # times the size that a small array has grown to
    HUGE_ARRAY = 1 << 22  # bytes from which page faults cost more than filling the array
    MOST_REUSED = 1 << 24  # bytes

# glibc gives freed memory back to the kernel, and faults it in again for the next fit, until it
# has once seen a large block freed. Nothing is written to this one.
np.empty(MOST_REUSED, np.uint8)

cdef struct Header:  # sits just before an array's first element
    char* allocation
    size_t capacity, used  # in bytes


cdef inline Header* header_of(void* array) noexcept nogil:
    return <Header*>array - 1


cdef int out_of_memory(double size) except -1 with gil:
    raise MemoryError(
        f"the fit needs a further {size / 2**30:.2f} GiB, which is not available: lower "
        "max_features, raise the penalty, or fit fewer columns or channels at once"
    )


cdef char* allocate(char* old, size_t capacity) except NULL nogil:
    """An aligned array. `old` is NULL, or an array whose allocation is to be resized for it."""
    cdef size_t size = capacity + CACHE_LINE + sizeof(Header)
    cdef Header before = header_of(old)[0] if old else Header(NULL, 0, 0)
    cdef size_t offset = old - before.allocation
    cdef char* allocation = <char*>realloc(before.allocation, size)
    if allocation == NULL:
        out_of_memory(capacity)
    if capacity >= HUGE_ARRAY:
        system_prefer_huge_pages(allocation, size)
    cdef char* start = allocation + sizeof(Header)
    start += -<uintptr_t>start % CACHE_LINE
    if start != allocation + offset:
        memmove(start, allocation + offset, before.used)
    header_of(start)[0] = Header(allocation, capacity, before.used)
    forbid(start, allocation + size - start)
    return start


cdef char* enlarge(char* array, size_t size) except NULL nogil:
    """The largest arrays are remapped. Others get ample room, and only what is used is copied."""
    cdef Header before = header_of(array)[0]
    if SPARE * size >= MOST_REUSED:
        return allocate(array, max(size, before.capacity + before.capacity // 2))
    cdef char* larger = allocate(NULL, SPARE * size)
    permit(larger, before.used)
    memcpy(larger, array, before.used)
    free(before.allocation)
    return larger


cdef class Workspace:
    """Owns the arrays that its pointer fields refer to, and frees them with itself."""

    def __dealloc__(self):
        cdef int i
        for i in range(self._n_fields):
            free(header_of(self._fields[i][0]).allocation)

    cdef int reserve(self, void* field, index count, size_t itemsize) except -1 nogil:
        """Makes the pointer at `field` hold `count` items. What it held is kept."""
        cdef void** array = <void**>field
        cdef size_t size = count * itemsize
        if array[0] == NULL:
            if self._n_fields == MOST_ARRAYS:
                raise AssertionError("a workspace has more arrays than MOST_ARRAYS")
            array[0] = allocate(NULL, size)
            self._fields[self._n_fields] = array
            self._n_fields += 1
        elif size <= header_of(array[0]).used:
            return 0
        elif size > header_of(array[0]).capacity:
            array[0] = enlarge(<char*>array[0], size)
        header_of(array[0]).used = size
        permit(array[0], size)
        return 0

    cdef int doubles(self, double** field, index count) except -1 nogil:
        return self.reserve(field, count, sizeof(double))

    cdef int floats(self, float** field, index count) except -1 nogil:
        return self.reserve(field, count, sizeof(float))

    cdef int indices(self, index** field, index count) except -1 nogil:
        return self.reserve(field, count, sizeof(index))

    cdef int flags(self, char** field, index count) except -1 nogil:
        return self.reserve(field, count, sizeof(char))

    cdef int hold(self, void*** field, list objects) except -1:
        """Keeps objects alive, and lists them where they can be reached without the GIL."""
        self._held = (self._held or []) + objects
        self.reserve(field, len(objects), sizeof(void*))
        for k, held in enumerate(objects):
            field[0][k] = <void*>held
        return 0


cdef void* address(object array, size_t itemsize) except? NULL:
    """The data of a C-contiguous array that the caller keeps alive; NULL for None."""
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void* data = view.buf
    cdef size_t found = view.itemsize
    PyBuffer_Release(&view)
    if found != itemsize:
        raise TypeError(f"expected items of {itemsize} bytes, got {found}")
    return data


cdef inline bint precedes(const Ranked* a, const Ranked* b) noexcept nogil:
    return a.key < b.key or (a.key == b.key and a.item < b.item)


cdef int compare(const void* a, const void* b) noexcept nogil:
    return precedes(<Ranked*>b, <Ranked*>a) - precedes(<Ranked*>a, <Ranked*>b)


cdef void sort_ranked(Ranked* items, index count) noexcept nogil:
    """Sorts by key, and equal keys by item."""
    qsort(items, count, sizeof(Ranked), compare)


cdef index keep_lowest(Ranked* items, index count, index wanted) noexcept nogil:
    """Moves the `wanted` lowest items to the front, in no order. Returns their number."""
    cdef index low = 0, high = count - 1, left, right
    cdef Ranked pivot
    if count <= wanted:
        return count
    while low < high:
        pivot = items[wanted]
        left, right = low, high
        while left <= right:
            while precedes(&items[left], &pivot):
                left += 1
            while precedes(&pivot, &items[right]):
                right -= 1
            if left <= right:
                items[left], items[right] = items[right], items[left]
                left += 1
                right -= 1
        if right < wanted:
            low = left
        if wanted < left:
            high = right
    return wanted
