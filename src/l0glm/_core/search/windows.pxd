from libc.stdint cimport uint64_t

from ..base.vmath cimport index
from ..design.design cimport Design
from ..problem.task cimport Task
from .strategy cimport Strategy


cdef class Windows(Strategy):
    cdef Task task
    cdef Design design
    cdef void** workers
    cdef int threads
    cdef index count, stride, reach, colours
    cdef double* heights  # per channel and position: the standardised coefficient
    cdef index* first_row  # per position, like the next three
    cdef index* end_row
    cdef char* chosen
    cdef char* changed
    cdef double* base  # per channel: the predictor without the selectable columns
    cdef char* progress  # per window
    cdef index* _queue
    cdef index _selected
    cdef bint _thorough
    cdef double _markup
    cdef uint64_t _last_support  # what `progress` refers to, with the next
    cdef double _last_unit

    cdef void forget(self) noexcept nogil
    cdef int _find_extents(self) except -1 nogil
    cdef int _spread_out(self) except -1 nogil
    cdef int _sweep(self, bint thorough) except -1 nogil
    cdef double _collect(self) except? -1 nogil
