from .design cimport Design, Probe, Scaling


cdef class Survey(Scaling):
    cdef double* spread  # the standard deviation after scaling
    cdef float* marginal  # the standardised columns times the vector
    cdef double total_weight
    cdef double* _product

    cdef int take(
        self, Design design, Probe probe, const double* weight, const double* vector, bint centred
    ) except -1 nogil
