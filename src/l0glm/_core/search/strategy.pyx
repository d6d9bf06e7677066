"""The interface of a way of searching."""


cdef class Strategy(Workspace):
    """Moves a model, which must have a valid fit, to a support with a lower criterion."""

    cdef int minimise(self, index cap, bint thorough) except -1 nogil:
        """Sets `outcome`. Returns False if another strategy must finish the job.

        `cap` is the most blocks. A search that is not `thorough` only prepares another.
        """
        raise NotImplementedError

    cdef void conclude(self, double lower_bound) noexcept nogil:
        """A strategy that proves nothing gives minus infinity."""
        self.outcome = Outcome(self.model.value, lower_bound, self.model.counters)
