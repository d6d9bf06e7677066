"""What is done at a node. The base class is the drop tree, which serves any likelihood:
no support fits better than all the blocks that the node still allows."""

from libc.math cimport INFINITY, NAN

from ..base.vmath cimport copy, zero
from ..model.channel cimport Channel
from ..model.model cimport Model
from .node cimport FREE

cdef extern from "system.h" nogil:
    double system_seconds()


cdef double now() noexcept nogil:
    return system_seconds()


cdef class Bound(Workspace):
    """One thread's. A node's memory starts with its blocks' Wald statistics and its fit."""

    def __init__(self, Model model, WorkingSet working, double deadline, Bound original=None):
        """`original` is the first thread's, and may lend what never changes."""
        self.working, self.refitter = working, Refitter(model, working)
        self.sizes = Sizes(working, model.penalty)
        self.n_doubles = working.n_blocks + working.size * model.n_channels
        self.deadline, self.unsettled = deadline, INFINITY
        self.doubles(&self.importance, working.n_blocks)

    cdef int start(self, Node* root) except -1 nogil:
        cdef index size = self.working.size, c
        cdef double* coef = root.memory + self.working.n_blocks
        for c in range(self.refitter.model.n_channels):
            copy((<Channel>self.refitter.model.channels[c]).coef, coef + c * size, size)
        return 0

    cdef int visit(self, Node* node, double bar) except -1 nogil:
        """Leaves the node with no size open, with a support found, or with a block to branch on."""
        cdef int verdict = CHANGED
        cdef index block
        node.found, node.branch = INFINITY, -1
        self.sizes.begin(node, bar)
        while verdict == CHANGED:
            self.working.team.poll()
            verdict = CLOSED
            if self.sizes.recount():
                self.refitter.list_columns(node.state)
                if node.most == self.sizes.n_in:
                    verdict = self.settle_smallest(node)
                else:
                    verdict = self.tighten(node)
        if verdict == CLOSED or not self.sizes.narrow():
            node.most = -1
            return 0
        self.sizes.record_bound()
        for block in range(self.working.n_blocks if verdict == OPEN else 0):
            if node.state[block] == FREE and (
                node.branch < 0 or self.importance[block] > self.importance[node.branch]
            ):
                node.branch = block
        return 0

    cdef double value_of(self, const char* state) except? -1 nogil:
        """The criterion of the IN blocks. It is infinite if one of them is idle, as at its bound
        or beside its twin: that is a smaller support's model."""
        self.refitter.list_columns(state)
        self.refitter.fit(self.refitter.n_fixed, NULL)
        if self.refitter.loss == INFINITY or not self.refitter.uses_every_block():
            return INFINITY
        return self.refitter.loss + self.sizes.charge_of(state)

    cdef double estimate(self, const char* state) except? -1 nogil:
        """A much cheaper `value_of`, or NaN if there is none."""
        return NAN

    cdef int settle_smallest(self, Node* node) except -1 nogil:
        """Fits the IN blocks alone if their size is open, and closes it. Returns a `Verdict`."""
        cdef double value
        if node.least == self.sizes.n_in:
            value = self.value_of(node.state)
            if not self.refitter.is_converged:
                self.sizes.record_bound()
                self.unsettled = min(self.unsettled, node.bound)
            node.least += 1
            if value < self.sizes.bar:
                node.found = value
                return FOUND
        return OPEN if self.sizes.narrow() else CLOSED

    cdef int fit_all(self, Node* node, bint in_deviance) except -1 nogil:
        """The drop tree's bound. Returns whether any size stays open."""
        if not node.is_fitted:
            self.refitter.fit(self.refitter.count, node.memory + self.working.n_blocks)
            node.is_fitted = True
            node.loss = self.refitter.first.newton.value if in_deviance else self.refitter.loss
            if not self.refitter.is_converged:
                node.loss = -INFINITY
            if not self.sizes.lift_all(node.loss):
                return False
            if self.refitter.loss < INFINITY:
                zero(node.memory, self.working.n_blocks)
                self.refitter.add_wald(node.memory)
        copy(node.memory, self.importance, self.working.n_blocks)
        return self.sizes.lift_all(node.loss)

    cdef int tighten(self, Node* node) except -1 nogil:
        """Raises the floors, with the node's columns listed. Returns a `Verdict`."""
        return self.settle_smallest(node) if self.fit_all(node, False) else CLOSED
