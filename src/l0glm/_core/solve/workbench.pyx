"""Newton's method and the tableau one step at a time, for tests and for debugging."""

from ..base.threads cimport Watch
from ..base.vmath cimport index
from ..model.channel cimport Channel
from ..model.model cimport Model
from ..problem.task cimport Task
from ..search.moves cimport Moves
from ..sweep.move_gains cimport cost_of, gains
from .solver cimport Solver

import numpy as np


cdef class Workbench:
    """The first channel of a task at unit dispersion, with no penalty and all blocks in view.

    Blocks have the task's numbers, and -1 is none. Slopes are in X's units, by working column.
    """

    cdef Solver solver
    cdef Model model
    cdef Channel channel
    cdef Moves moves

    def __init__(self, Task task):
        self.solver = Solver(task, 1, Watch())
        self.model, self.channel = self.solver.model, self.solver.model.first
        self.moves = self.solver.local_search.descent.moves
        self.solver.begin(0, NULL)
        self.solver.local_search.admit_everything()
        self.channel.fix_dispersion(1)

    cdef index _place(self, index block) noexcept:
        return self.model.working.place[block] if block >= 0 else -1

    cdef _slopes(self):
        working, width = self.model.working, self.model.working.width
        return np.array([
            self.channel.trial[j] * working.survey.scale[working.source[j // width]]
            for j in range(width, working.size)
        ])

    def newton(self, blocks, double tolerance):
        """Fits these blocks. Returns the slopes, and the value and decrement at each step."""
        self.model.support.clear()
        for block in blocks:
            self.model.support.toggle(self._place(block))
        self.channel.begin_refit(self.model.support, self.model.support.list_columns(), 0, 0)
        newton = self.channel.newton
        steps = [(newton.value, newton.decrement)]
        while not (newton.stalled or newton.is_within(tolerance)):
            newton.step()
            steps.append((newton.value, newton.decrement))
        self.model.adopt(self.model.support)
        self.channel.store_trial()
        self.moves.start()
        return self._slopes(), np.array(steps)

    def move(self, index leaving, index entering):
        """Sweeps the tableau. Returns its slopes and its deviance."""
        self.moves.make(self._place(leaving), self._place(entering))
        self.channel.tableau.solution(self.channel.trial)
        return self._slopes(), self.channel.tableau.now.deviance

    def rate(self, index leaving):
        """The fall in deviance from each block's entering after this one has left, net of that."""
        cdef double[::1] out = np.zeros(self.model.working.n_blocks)
        gains(self.channel.tableau, self._place(leaving), self.moves.selectable, &out[0])
        cost = cost_of(self.channel.tableau, self._place(leaving)) if leaving >= 0 else 0
        return np.asarray(out)[self.model.working.n_mandatory:] - cost
