"""The bound for a deviance that is quadratic: one Gram matrix serves the whole tree."""

from ..base.vmath cimport index, zero
from ..family.family cimport scaled
from ..model.model cimport Model
from ..problem.working_set cimport WorkingSet
from .bound cimport CLOSED, OPEN, Bound
from .node cimport Node
from .quadratic cimport Quadratic
from .relaxation cimport Relaxation


cdef class LeastSquaresBound(Bound):
    """A node's memory is the relaxation's r."""

    cdef Quadratic quadratic
    cdef Relaxation relaxation
    cdef double* _own
    cdef const double* gram  # followed by the products with the empty model's residual
    cdef double constant

    def __init__(
        self, Model model, WorkingSet working, double deadline, LeastSquaresBound original=None
    ):
        super().__init__(model, working, deadline)
        self.sizes.scale, self.n_doubles = model.first.scale, working.size
        self.quadratic = Quadratic(self.refitter, deadline)
        self.relaxation = Relaxation(self.quadratic, self.sizes)
        if original is not None:
            self.gram, self.constant = original.gram, original.constant

    cdef int start(self, Node* root) except -1 nogil:
        cdef index size = self.working.size, j
        cdef const index* columns = self.working.all_columns
        self.doubles(&self._own, size * (size + 1))
        self.refitter.first.newton.load(
            columns, 1, self.refitter.first.null, self.refitter.first.usable
        )
        self.gram, self.constant = self._own, self.refitter.first.newton.value
        self.refitter.first.newton.curvature.block(columns, size, columns, size, self._own, size)
        self.refitter.first.newton.curvature.pull_back(
            columns, size, self.refitter.first.family.score, self._own + size * size
        )
        for j in range(size):
            self._own[j + j * size] += self.working.ridge(j)
        return 0

    cdef int _reduce(self, index count) except -1 nogil:
        cdef index size = self.working.size, i, j
        cdef const index* columns = self.refitter.columns
        self.quadratic.resize(count)
        for j in range(count):
            self.quadratic.cross[j] = self.gram[size * size + columns[j]]
            for i in range(j, count):
                self.quadratic.matrix[i + j * count] = self.gram[
                    max(columns[i], columns[j]) + min(columns[i], columns[j]) * size
                ]
        return self.quadratic.reduce(self.constant)

    cdef double estimate(self, const char* state) except? -1 nogil:
        self.refitter.list_columns(state)
        self._reduce(self.refitter.n_fixed)
        return scaled(&self.sizes.scale, self.quadratic.smallest) + self.sizes.charge_of(state)

    cdef int settle_smallest(self, Node* node) except -1 nogil:
        if node.most == self.sizes.n_in:  # which the Gram matrix can mostly close without a fit
            self._reduce(self.refitter.n_fixed)
            if not self.sizes.lift_all(self.quadratic.smallest - self.quadratic.rounding):
                return CLOSED
        return Bound.settle_smallest(self, node)

    cdef int tighten(self, Node* node) except -1 nogil:
        self._reduce(self.refitter.count)
        zero(self.importance, self.working.n_blocks)
        self.sizes.floor[self.sizes.n_in] = self.quadratic.smallest - self.quadratic.rounding
        if not self.sizes.lift_all(self.quadratic.whole - self.quadratic.rounding):
            return CLOSED
        cdef int verdict = self.settle_smallest(node)
        if verdict == OPEN:
            verdict = self.relaxation.decide_by_dropping(node, self.importance)
        if verdict == OPEN:
            verdict = self.relaxation.tighten(node, node.memory, self.importance)
        return verdict
