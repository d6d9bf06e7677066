"""Minimises one fixed criterion over all of X: local search and checks of X, in turn."""

from libc.math cimport INFINITY

from .channel cimport Channel
from .family cimport dispersion_at
from .moves cimport Move
from .task cimport of_channel

cdef index FIRST_BLOCKS = 48, LEAST_ADMITTED = 32
# With no more columns, or entries of a dense X, than these, the working set takes all of it.
cdef index FEW_COLUMNS = 64, FEW_SPARSE_COLUMNS = 2048, FEW_ENTRIES = 1 << 15
cdef double REACH = 0.6  # a check admits blocks that would lose less than this many charges
cdef double RECHECK = 0.7  # and holds until the charge has fallen to this share
cdef double LEAST_EFFORT = 2e5, EFFORT_PER_ENTRY = 0.5


cdef class Explorer(Workspace):
    def __init__(self, Model model):
        self.model, self.working, self.task = model, model.working, model.working.task
        self.local, self.screen = LocalSearch(model), Screen(model)
        self.local.effort = (
            LEAST_EFFORT + EFFORT_PER_ENTRY * self.task.design.entries
        ) * model.n_channels
        if self.task.band_order:
            self.windows = Windows(model)

    cdef void forget(self, bint keep_working_set) noexcept nogil:
        """After a change of response or of the family's weights."""
        self._checked_charge = INFINITY
        self.local.preview.has_heavy_tails = False
        self.screen.forget()
        self.local.moves.forget()
        if not keep_working_set:
            self.complete = self._seeded = False

    cdef int admit_everything(self) except -1 nogil:
        cdef index count = self.screen.everything()
        self.complete = self._seeded = True
        return self.model.admit(self.screen.blocks, count)

    cdef int converge(self, bint thorough) except -1 nogil:
        cdef index c
        if self.windows is not None:
            self.forget(False)
            if self.windows.converge(thorough, self.cap):
                return 0
            for c in range(self.model.n_channels):  # the cap binds, which no window can judge
                (<Channel>self.model.channels[c]).newton.direct.banded = False
            self.forget(False)
        self._seed()
        self.obey_cap()
        while True:
            self.local.improve(False)
            if self._is_checked():
                if thorough:
                    self.local.improve(True)
                if self._is_checked():
                    return 0
            self._check()

    cdef bint _is_small(self) noexcept nogil:
        if self.working.panel.is_sparse:
            return self.task.design.p <= FEW_SPARSE_COLUMNS
        return self.task.design.p <= FEW_COLUMNS or self.task.design.n * self.task.design.p <= FEW_ENTRIES

    cdef bint wants_marginal(self) noexcept nogil:
        """Whether products with the empty model's residual can stand in for a first check."""
        return (
            self.working.scalar and self.model.n_channels == 1 and not self.task.n_mandatory
            and not self.task.band_order and not self._is_small()
        )

    cdef int _seed(self) except -1 nogil:
        """Fills the first working set."""
        cdef index count
        if self._seeded:
            return 0
        self._seeded = True
        if self._is_small():
            return self.admit_everything()
        if self.wants_marginal():
            count = self.screen.by_marginal(self.marginal, FIRST_BLOCKS)
            self.model.admit(self.screen.blocks, count)
        return 0

    cdef int obey_cap(self) except -1 nogil:
        """An earlier goal may have left too large a model."""
        self.local.moves.cap = self.cap
        while self.model.support.count > self.cap or (
            self.model.penalty.cost(self.model.support, -1, -1) == INFINITY
        ):
            self.local.moves.start()
            self.local.moves.descend(0)
            if not self.model.refit(self.local.moves.support):
                self.model.support.clear()
                self.model.refit(self.model.support)
        return 0

    cdef double _charge_in_deviance(self) except? -1 nogil:
        return self.local.moves.charge() * dispersion_at(&self.model.first.local, self.model.first.deviance)

    cdef int _is_checked(self) except -1 nogil:
        return self.complete or self.cap == 0 or (
            self._checked_support == self.model.support.fingerprint
            and self._charge_in_deviance() >= RECHECK * self._checked_charge
        )

    cdef int _check(self) except -1 nogil:
        cdef Move drop
        cdef double surcharge = 0
        drop.value = INFINITY
        if self.model.support.count >= self.cap and self.local.moves.best_drop(&drop):
            surcharge = max(drop.value - self.local.moves.value, 0)
        self._checked_support = self.model.support.fingerprint
        self._checked_charge = self._charge_in_deviance()
        cdef index count = self.screen.check(
            LEAST_ADMITTED + self.model.support.count, surcharge, 
            (1 if self.local.preview.has_heavy_tails else REACH) * self.local.moves.charge()
        )
        return self.model.admit(self.screen.blocks, count)

    cdef int wants_more(self) except -1 nogil:
        """Whether only the cap keeps another block out."""
        cdef Move move
        if self.model.support.count < self.cap or self.model.first.newton.direct.banded:
            return False
        if not self.model.expanded:
            self.local.moves.start()
        move.value = self.local.moves.value
        return self.local.moves.best_entry(-1, &move)
