from .glm cimport Glm


cdef class Poisson(Glm):
    pass
