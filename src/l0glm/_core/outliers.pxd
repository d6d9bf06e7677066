from .channel cimport Channel
from .design cimport Design, Probe
from .memory cimport Ranked, Workspace
from .model cimport Model
from .task cimport Task
from .vmath cimport index
from .working_set cimport WorkingSet

cdef struct Column:
    const double* value
    const int* row  # NULL if every row has a value; else the others are zero
    index count


cdef class Outliers(Workspace):
    cdef Model model
    cdef WorkingSet working
    cdef Task task
    cdef Design design
    cdef Probe probe
    cdef bint has_suspects  # listed for this survey
    cdef index* _suspects  # columns of the design, in the order of their blocks
    cdef index* _blocks  # theirs
    cdef index count
    cdef Ranked* hidden  # the blocks that `find` has found
    cdef double* _values
    cdef double* _weights  # per channel and predictor: row curvatures, their sum, the scores' sum

    cdef index find(self, double least_share, index wanted) except -1 nogil
    cdef int _list_suspects(self) except -1 nogil
    cdef int _read(self, index suspect, Column* column) except -1 nogil
    cdef int _take_weights(self) except -1 nogil
    cdef double _gain(self, Column column) noexcept nogil
