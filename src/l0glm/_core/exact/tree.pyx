"""Branches on whether a block is in or out, until every node is closed or the time is up.

Nodes are visited in rounds of a fixed size, under the bar that the round began with, so the tree
is the same on any number of threads.
"""

from libc.math cimport INFINITY, isnan
from libc.stdlib cimport free

from ..base.memory cimport sort_ranked
from ..base.threads cimport spread_watched
from ..family.glm cimport Glm
from ..family.links cimport LOG, LOGIT
from ..model.channel cimport Channel
from .bound cimport now
from .node cimport FREE, IN, OUT

from .curvature_bound import CurvatureBound
from .least_squares import LeastSquaresBound
from .ridge_bound import RidgeBound

cdef index LEAST_SHARED = 4  # nodes in a round, before other threads are worth their copies of X
cdef double URGENT = 0.15  # a round takes only nodes this near the lowest, as a share of the gap
cdef index MOST_SWAPS = 1 << 14


cdef type kind_of_bound(Model model):
    cdef Glm family
    if model.n_channels > 1:
        return Bound
    if model.working.shrinkage and model.working.n_columns > model.first.family.count:
        return RidgeBound
    if not isinstance(model.first.family, Glm):
        return Bound
    family = model.first.family
    if family.is_quadratic:
        return CurvatureBound if model.working.bounded else LeastSquaresBound
    if family.is_canonical and family.link in (LOGIT, LOG) and not family.n_extras:
        return CurvatureBound
    return Bound


cdef WorkingSet copy_of(WorkingSet working):
    """With a panel of its own, which another thread can use."""
    cdef index first = working.n_mandatory
    panel = type(working.panel)(working.task.design, working.panel.probe.serial())
    cdef WorkingSet twin = WorkingSet(working.task, working.survey, panel)
    twin.reset(0, working.n_rows)
    twin.admit_mandatory()
    twin.admit(working.block_source + first, working.n_blocks - first)
    twin.prior, twin.prior_share, twin.barred = working.prior, working.prior_share, working.barred
    twin.shrinkage = working.shrinkage
    return twin


cdef bint is_usable(Model model, index block) noexcept nogil:
    cdef index column, c
    for column in range(model.working.block_start[block], model.working.block_start[block + 1]):
        for c in range(model.n_channels):
            if (<Channel>model.channels[c]).usable[column]:
                return True
    return False


cdef int visit(void* tree, index item, int thread) except -1 nogil:
    cdef Node* node = (<Tree>tree)._round[item]
    if (<Tree>tree).nodes and now() > (<Tree>tree)._deadline:
        node.found, node.branch = INFINITY, -1
        return 0
    return (<Bound>(<Tree>tree)._bounds[thread]).visit(node, (<Tree>tree)._bar)


cdef class Tree(Workspace):
    """For one objective: the model's present dispersion, prior, penalty and usable columns."""

    def __init__(self, Model model, index n_best, double deadline):
        """The working set must hold every block that could enter."""
        self.model, self.working, self._deadline = model, model.working, deadline
        self._first = kind_of_bound(model)(model, model.working, deadline)
        self.hold(&self._bounds, [self._first])
        self._threads, self._n_bounds = model.working.team.threads, 1
        self.ranking = Ranking(model.working.n_blocks, n_best)
        self._frontier = Frontier(model.working.n_blocks, self._first.n_doubles)

    def __dealloc__(self):
        for item in range(ROUND):
            free(self._round[item])

    cdef int search(self, index cap) except -1 nogil:
        """Starts from the model, and leaves it as it is."""
        self._plant(cap)
        while self._frontier.count and not (self.nodes and now() > self._deadline):
            self._play_round()
            self._update_bound()
        with gil:
            self._frontier = None  # its nodes may fill much memory
        return 0

    cdef double refits(self) noexcept nogil:
        cdef double count = 0
        cdef int thread
        for thread in range(self._n_bounds):
            count += (<Bound>self._bounds[thread]).refitter.refits
        return count

    cdef int _plant(self, index cap) except -1 nogil:
        cdef Node* root = self._frontier.create(NULL)
        cdef index block
        root.bound, root.most = -INFINITY, min(cap, self.working.n_blocks)
        self._frontier.push(root)
        self.flags(&self._state, self.working.n_blocks)
        for block in range(self.working.n_blocks):
            if block < self.working.n_mandatory:
                root.state[block] = self._state[block] = IN
            else:
                root.state[block] = FREE if is_usable(self.model, block) else OUT
                self._state[block] = IN if self.model.support.chosen[block] else OUT
        self._first.start(root)
        if self.model.support.count <= cap:
            self.ranking.offer(self._state, self._first.value_of(self._state))
        return self._offer_neighbours(root) if self.ranking.wanted > 1 else 0

    cdef double _neighbour(self, index move, bint is_estimate) except? -1 nogil:
        """A move is two blocks to toggle, of which block 0 stands for none."""
        cdef index a = move // self.working.n_blocks, b = move % self.working.n_blocks
        cdef double value
        self._state[a], self._state[b] = IN + OUT - self._state[a], IN + OUT - self._state[b]
        self._state[0] = IN
        if is_estimate:
            value = self._first.estimate(self._state)
        else:
            value = self._first.value_of(self._state)
            self.ranking.offer(self._state, value)
        self._state[a], self._state[b] = IN + OUT - self._state[a], IN + OUT - self._state[b]
        self._state[0] = IN
        return value

    cdef int _offer_neighbours(self, const Node* root) except -1 nogil:
        """Fills the ranking, since nothing can be closed until there is a bar."""
        cdef index blocks = self.working.n_blocks, size = self.model.support.count, count = 0, a, b
        cdef bint estimates = not isnan(self._first.estimate(self._state))
        cdef bint swaps = estimates and size * blocks < MOST_SWAPS
        for a in range(blocks if swaps else 1):
            if a and not (root.state[a] == FREE and self._state[a] == IN):
                continue
            for b in range(self.working.n_mandatory, blocks):
                if root.state[b] == FREE and (
                    a == 0 if self._state[b] == IN else a > 0 or size < root.most
                ):
                    self.reserve(&self._neighbours, count + 1, sizeof(Ranked))
                    self._neighbours[count] = Ranked(
                        self._neighbour(a * blocks + b, True) if estimates else -INFINITY,
                        a * blocks + b,
                    )
                    count += 1
        sort_ranked(self._neighbours, count)
        for a in range(count):
            if self._neighbours[a].key < self.ranking.bar() and now() < self._deadline:
                self._neighbour(self._neighbours[a].item, False)
        return 0

    cdef int _recruit(self) except -1 with gil:
        bounds = [self._first] + [
            type(self._first)(self.model, copy_of(self.working), self._deadline, self._first)
            for _ in range(self._threads - 1)
        ]
        self._n_bounds = self._threads
        return self.hold(&self._bounds, bounds)

    cdef int _play_round(self) except -1 nogil:
        cdef index count = 0, item
        self._bar = self.ranking.bar()
        cdef double lowest = self._frontier.next_bound()
        cdef double reach = lowest + URGENT * (self._bar - lowest)
        while count < ROUND and self._frontier.count and not (
            count and self._frontier.next_bound() > reach and not self._frontier.dives
        ):
            self._round[count] = self._frontier.pop()
            if self._round[count].bound < self._bar:
                count += 1
            else:
                free(self._round[count])
                self._round[count] = NULL
        if self._n_bounds < self._threads and count >= LEAST_SHARED:
            self._recruit()
        cdef int threads = min(self._n_bounds, count)
        self.working.team.threads = self._first.refitter.first.family.threads = (
            1 if threads > 1 else self._threads
        )
        try:
            spread_watched(visit, <void*>self, count, max(threads, 1), self.working.team.watch)
        finally:
            self.working.team.threads = self._threads
        self.nodes += count
        for item in range(count):
            self._take_back(item)
        return 0

    cdef int _take_back(self, index item) except -1 nogil:
        cdef Node* node = self._round[item]
        cdef Node* without
        self.ranking.offer(node.state, node.found)
        if node.least <= node.most and node.branch >= 0:
            node.depth += 1
            without = self._frontier.create(node)
            without.state[node.branch], without.is_fitted = OUT, False
            node.state[node.branch] = IN
            self._frontier.push(without)
        self._round[item] = NULL
        if node.least <= node.most:
            return self._frontier.push(node)
        free(node)
        return 0

    cdef void _update_bound(self) noexcept nogil:
        cdef int thread
        self.lower_bound = self._frontier.least_bound()
        for thread in range(self._n_bounds):
            self.lower_bound = min(self.lower_bound, (<Bound>self._bounds[thread]).unsettled)
        if self.ranking.count:
            self.working.task.open_gap = max(
                self.ranking.values[self.ranking.count - 1] - self.lower_bound, 0
            )
