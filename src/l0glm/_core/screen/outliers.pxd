from ..base.memory cimport Ranked, Workspace
from ..base.vmath cimport index
from ..design.design cimport Design, Nonzeros, Probe
from ..model.channel cimport Channel
from ..model.model cimport Model
from ..problem.task cimport Task
from ..problem.working_set cimport WorkingSet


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
    cdef int _read(self, index suspect, Nonzeros* column) except -1 nogil
    cdef int _take_weights(self) except -1 nogil
    cdef double _gain(self, Nonzeros column) noexcept nogil
