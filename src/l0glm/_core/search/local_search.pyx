"""Minimises one fixed criterion over all of X: local search and checks of X, in turn."""

from libc.math cimport INFINITY, M_LN2, lgamma, sqrt
from libc.stdint cimport uint64_t

from ..base.vmath cimport squared_norm
from ..family.family cimport Scale
from ..family.glm cimport Glm
from ..model.channel cimport Channel, present_dispersion
from ..model.model cimport CLEAR_GAIN, Model
from ..problem.task cimport GIVEN, Goal
from ..sweep.move_gains cimport share_explained, stand_in_correlation
from .moves cimport Move

cdef index LEAST_FIRST = 48, MOST_FIRST = 256  # columns in the first working set
cdef index LEAST_ADMITTED = 32  # blocks that a check may admit, besides one for each member
# With no more columns, or entries of a dense X, than these, the working set takes all of it.
cdef index FEW_COLUMNS = 64, FEW_SPARSE_COLUMNS = 2048, FEW_ENTRIES = 1 << 15
cdef double CHEAP_GRAM = 5e7  # multiplications
cdef double CHEAP_SCAN = 2.5e5  # entries of X
cdef double REACH = 0.6  # a check admits blocks that would lose less than this many charges
cdef double RECHECK = 0.7  # and holds until the charge has fallen to this share
# Kicks stop after this many tableau entries without success, and more for each entry of X.
cdef double LEAST_EFFORT = 3.5e5, EFFORT_PER_ENTRY = 0.7
cdef double EDGE_EFFORT = 2.5  # times as much where a link has edges, and so more local optima
# With few rows, X is also checked from a model that is this many blocks too large,
cdef index FEW_MORE = 4
cdef double OVERLAP = 0.2  # as it is if those blocks account for this share of the other outsiders;
# and, if many weak effects may be masking each other, from one with a block for so many rows.
cdef index ROWS_PER_BLOCK = 5, LEAST_DEEP = 16, DEEP_TURNS = 4
cdef double MASKING_ROWS = 20  # per unit of charge: with more, the strongest effects stand out
# Where the members have close stand-ins, X may well hold pairs that help only together.
cdef double CLOSE = 0.35  # their mean squared correlation
cdef double PAIR_BAR = 1.7  # charges that a pair must seem to gain
cdef double ADDS = 0.25  # the share of a full shortlist that swaps may not crowd out
cdef index MOST_DOUBLED = 2048  # blocks in the working set, or millions of twins could fill it
cdef index LEAST_OUTSIDERS = 16  # that a check leaves in the working set, however poor they seem
cdef index SAMPLED_BLOCKS = 16  # among which X's factors are looked for
cdef double FEW_ROWS = 30  # per unit of charge
cdef double BOUNDLESS = 1e30  # optimism, with which no refit is given up early


cdef inline double log_choose(double n, double k) noexcept nogil:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


cdef inline bint sets_record(Model model, double* record) noexcept nogil:
    """Beating the last model is not enough to go on: refits of a wild one can differ, and cycle."""
    if not model.value < record[0] - CLEAR_GAIN:
        return False
    record[0] = model.value
    return True


cdef inline double closeness(Model model, index member) noexcept nogil:
    return stand_in_correlation(model.first.tableau, model.support.members[member])


cdef class Checked(Support):
    """A model from which X has been checked."""

    cdef bint covers(self, Support support, double charge) noexcept nogil:
        return support.fingerprint == self.fingerprint and charge >= RECHECK * self.charge

    cdef int copy(self, Checked other) except -1 nogil:
        self.charge = other.charge
        return self.assign(other)


cdef class LocalSearch(Strategy):
    def __init__(self, Model model):
        self.model, self.working, self.task = model, model.working, model.working.task
        self.descent, self.shortlist = Descent(model), Shortlist(model)
        self._incumbent, self._trial = Checked(model.working), Support(model.working)
        self._checked, self._waypoint = Checked(model.working), Checked(model.working)
        self.descent.effort = (
            LEAST_EFFORT + EFFORT_PER_ENTRY * self.task.design.entries
        ) * model.n_channels * (EDGE_EFFORT if model.first.family.has_invalid_predictors else 1)
        self.descent.kicks.tries_pairs = (
            self._affords_gram() and self.working.scalar and model.n_channels == 1
        )

    cdef int forget(self, bint keep_working_set) except -1 nogil:
        """After a change of response or of the family's weights."""
        self._checked.charge = self._waypoint.charge = INFINITY
        self._has_fresh_scores = self._was_cut = self._piloted = False
        self.shortlist.scan.forget()
        self.descent.forget()
        if not keep_working_set:
            self.complete = self._seeded = False
        return 0

    cdef int admit_everything(self) except -1 nogil:
        cdef index count = self.shortlist.everything()
        self.complete = self._seeded = True
        return self.model.admit(self.shortlist.blocks, count)

    cdef void forget_working_set(self) noexcept nogil:
        """After another strategy has changed it."""
        self.complete = self._seeded = False
        self._checked.charge = self._waypoint.charge = INFINITY

    cdef int minimise(self, index cap, bint thorough) except -1 nogil:
        cdef index deep = min(<index>self.model.first.family.count // ROWS_PER_BLOCK, cap)
        self.cap = cap
        self._seed()
        if self.model.support.count == 0 and self._is_swamped():
            self._start_from_logarithms()
        self.obey_cap(self.cap)
        self._reach_local_optimum(False)
        if thorough:
            self._escape()
            if self._may_be_masked(deep):
                self._look_beyond(deep, DEEP_TURNS)
                self._reach_local_optimum(True)
            elif self._may_separate() and self._look_for_separation():
                self._escape()
        self.conclude(-INFINITY)
        return True

    cdef int _escape(self) except -1 nogil:
        """Kicks come last, so that they have the columns that looking beyond has found."""
        cdef double record = self.model.value
        while True:
            while self._look_around() and sets_record(self.model, &record):
                pass
            self._reach_local_optimum(True)
            if sets_record(self.model, &record) and self._look_around():
                continue
            if not (self._look_past_factors() or self._look_by_refits()):
                return 0
            self._reach_local_optimum(False)
            if not sets_record(self.model, &record):
                return 0

    cdef int _reach_local_optimum(self, bint thorough) except -1 nogil:
        cdef double record = INFINITY
        while True:
            self.descent.improve(False)
            if self._is_checked():
                if self._admit_left_out():
                    continue
                if thorough:
                    self._suggest_pairs()
                    self.descent.improve(True)
                if self._is_checked() or not sets_record(self.model, &record):
                    return 0
            self._check(self.cap)

    cdef int _admit_left_out(self) except -1 nogil:
        """If a full shortlist has not changed the model, admits more adds that seemed to pay."""
        cdef index count = 0
        if (
            self._was_cut and self._checked.fingerprint == self.model.support.fingerprint
            and self.working.n_blocks < MOST_DOUBLED
        ):
            count = self.shortlist.by_adds(self.working.n_blocks, 0)
            self.model.admit(self.shortlist.blocks, count)
        self._was_cut = count > 0
        return self._was_cut

    cdef int _look_past_outliers(self) except -1 nogil:
        """Refits to the end the adds that outliers may hide. Returns whether that helped."""
        cdef index count, k
        if self.shortlist.outliers is None or self.model.first.family.is_quadratic:
            return False
        count = self.shortlist.by_outliers()
        self.model.admit(self.shortlist.blocks, count)
        for k in range(count):
            self._trial.assign(self.model.support)
            self._trial.toggle(self.working.place[self.shortlist.blocks[k]])
            if self.model.beats(self._trial, False, self.model.value - CLEAR_GAIN, BOUNDLESS):
                self._set_out()
                self.model.adopt(self._trial)
                self.model.void_comparisons()  # under a cap, the value may rise again
                return self._keep_if_better()
        return False

    cdef int _is_swamped(self) except -1 nogil:
        """Whether a few extreme responses call for the pilot, which runs at most once."""
        if (
            self._piloted or self.model.n_channels > 1
            or not self.model.first.family.has_log_pilot or self.model.first.family.is_quadratic
            or self.cap == 0
        ):
            return False
        self.model.anchor()
        return (<Glm>self.model.first.anchor).is_swamped(
            self.model.first.eta, self.model.first.deviance,
            2 * self.task.design.p > self.model.first.family.count,
        )

    cdef int _start_from_logarithms(self) except -1 nogil:
        """Starts from the least-squares model for the logarithms, in which every row counts."""
        cdef Scale scale = self.model.first.scale
        self.model.use_pilot(True)
        self.model.first.free_dispersion(0)
        self.forget(True)
        if self.model.refit(self.model.support):
            self.minimise(self.cap, True)
        self.model.use_pilot(False)
        self.model.first.use_scale(scale)
        self.forget(True)
        self._piloted = True
        self.model.refit_or_empty()
        return 0

    cdef int _look_by_logarithms(self) except -1 nogil:
        cdef double before = self.model.value
        self._trial.assign(self.model.support)  # which the pilot's search leaves alone
        self._start_from_logarithms()
        self._set_out()
        self._incumbent.assign(self._trial)
        self._incumbent_value = before
        return self._keep_if_better()

    cdef int _look_around(self) except -1 nogil:
        """Takes each look that the data call for, until one helps. Returns whether one did."""
        if self.cap == 0:
            return False
        if self._look_past_outliers() or (self._is_swamped() and self._look_by_logarithms()):
            return True
        return not self.complete and (self._is_crowded() or self._entrants_overlap()) and (
            self._look_beyond(self.model.support.count + FEW_MORE, 1)
        )

    cdef int _entrants_overlap(self) except -1 nogil:
        if not self.model.expanded:
            self.descent.improve(False)
        return self.descent.kicks.overlap(FEW_MORE) > OVERLAP

    cdef int _look_past_factors(self) except -1 nogil:
        """Effects that cancel a factor show only once the model holds some column that has it."""
        if self.cap == 0 or (self.complete and self.descent.kicks.tries_pairs) or not (
            self._entrants_overlap() or share_explained(self.model.first.tableau) > OVERLAP
        ):
            return False
        cdef index count = self.shortlist.at_intervals(SAMPLED_BLOCKS)
        self.model.admit(self.shortlist.blocks, count)
        self.descent.improve(False)
        if not self._is_checked():  # the sample itself has helped
            self._reach_local_optimum(False)
            return True
        self._set_out()
        self.descent.kicks.deflate(self.shortlist.blocks, count, FEW_MORE)
        if self.descent.moves.support.fingerprint == self.model.support.fingerprint:
            return False
        if self.model.refit(self.descent.moves.support):
            if not self.complete:
                self.descent.moves.start()
                self._check(self.task.n_blocks)
            self.grow_to(self.model.support.count + FEW_MORE, True)
        return self._keep_if_better()

    cdef int _look_by_refits(self) except -1 nogil:
        """A member may also stand in for two blocks, which show only in a larger model."""
        return self._mistrusts_moves() and (
            self.descent.kick_by_refits()
            or not self.complete and self.task.design.entries <= CHEAP_SCAN
            and self._look_beyond(self.model.support.count + FEW_MORE, 2)
        )

    cdef int _mistrusts_moves(self) except -1 nogil:
        """With few rows, the quadratic model misjudges swaps among close or heavy-tailed blocks."""
        cdef index member
        if (
            self.model.first.family.is_quadratic or self.model.n_channels > 1
            or self.model.first.family.count > FEW_ROWS * self.descent.moves.charge()
        ):
            return False
        if not self.model.expanded:
            self.descent.improve(False)
        if not self.working.scalar or self.descent.has_heavy_tails:
            return True
        if self.shortlist.outliers is not None and self.shortlist.outliers.count > FEW_MORE:
            return True
        for member in range(self.model.support.count):
            if closeness(self.model, member) > CLOSE:
                return True
        return False

    cdef int _is_crowded(self) except -1 nogil:
        """Whether the charges for the model and a few more blocks outnumber the observations."""
        cdef double charges = (self.model.support.count + FEW_MORE) * self.descent.moves.charge()
        return charges > self.model.first.family.count * self.model.n_channels * self.working.width

    cdef int _suggest_pairs(self) except -1 nogil:
        """Once for each check of X from the present model."""
        cdef double squares = 0, closest = 0, square
        cdef index size = self.model.support.count, member, count
        if (
            self.shortlist.pairs is None or not self._has_fresh_scores
            or self._checked.fingerprint != self.model.support.fingerprint
        ):
            return 0
        self._has_fresh_scores = False
        for member in range(size):
            square = closeness(self.model, member)
            squares, closest = squares + square, max(closest, square)
        if not squares > CLOSE * size:
            return 0
        count = self.shortlist.by_pairs(PAIR_BAR * self.descent.moves.charge(), sqrt(closest))
        self.model.admit(self.shortlist.blocks, count)
        return self.descent.kicks.suggest(self.shortlist.blocks, count)

    cdef int _may_be_masked(self, index deep) except -1 nogil:
        """Effects left out inflate an estimated dispersion, so those let in barely pay."""
        cdef double charge = self.descent.moves.charge()
        cdef Move drop = Move(-1, -1, self.descent.moves.value + charge)
        return (
            not self.complete and self.model.first.scale.most == INFINITY
            and not self.model.first.is_quasi
            and self.model.n_channels == 1 and self.working.scalar
            and self.model.first.family.count < MASKING_ROWS * charge
            and deep >= max(LEAST_DEEP, 2 * self.model.support.count)
            and self.descent.moves.best_drop(&drop)
        )

    cdef index more_by_chance(self) noexcept nogil:
        """The most blocks that can be added before noise may well be fitted perfectly.

        k of p columns can tell about C(p, k) C(n, k) outcomes apart (Cover 1965), and the
        observed one has probability exp(-deviance / 2) under the present model. Beyond a coin
        toss per row, a model runs away long before it is perfect.
        """
        cdef double p = self.task.n_blocks, n = self.model.first.family.count
        cdef double size = <double>self.task.design.p / max(p, 1), deviance = 0
        cdef index k, c
        for c in range(self.model.n_channels):
            deviance += min(
                (<Channel>self.model.channels[c]).deviance / self.working.width, 2 * M_LN2 * n
            )
        for k in range(1, <index>(min(p, n / size) / 2) + 1):
            if log_choose(p, k) + self.model.n_channels * log_choose(n, k * size) > deviance / 2:
                return k - 1
        return self.task.n_blocks

    cdef int _may_separate(self) except -1 nogil:
        """Whether the user's cap allows a model that separates the classes, and it might win."""
        if (
            not self.model.first.family.is_binary or self.model.n_channels > 1
            or (<Goal>self.model.penalty.goal).prior or self.working.shrinkage
            or (<Goal>self.model.penalty.goal).limit != GIVEN or self.model.first.is_quasi
        ):
            return False
        cdef index more = self.more_by_chance() + 1
        return self.model.support.count + more <= self.cap and (
            more * self._charge_in_deviance() < self.model.first.deviance
        )

    cdef int _look_for_separation(self) except -1 nogil:
        """On the way there each block gains more than the last, so the first ones never pay."""
        cdef index size = self.model.support.count
        self._set_out()
        while (
            size < self.cap and self.model.first.deviance > self._charge_in_deviance()
            and self.model.penalty.cost(self.model.support, -1, -1) < self._incumbent_value
        ):
            size += 1
            if not self.grow_to(size):
                break
            if not self.complete:
                self.descent.moves.start()
                self._check(self.task.n_blocks)
        return self._keep_if_better()

    cdef int expand(self) except -1 nogil:
        """Makes the tableau, and the moves with it, stand at the model."""
        return self.descent.moves.start()

    cdef int grow_to(self, index size, bint with_swaps=False) except -1 nogil:
        """Adds the working set's best blocks whatever they cost. False if that fit is invalid."""
        self.descent.moves.start()
        self.descent.kicks.grow(size - self.model.support.count, with_swaps)
        return self.model.refit(self.descent.moves.support)

    cdef int _look_beyond(self, index size, index turns) except -1 nogil:
        """Checks X from a model of too large a size, and prunes. Returns whether that helped."""
        cdef uint64_t reached
        self._suggest_pairs()
        self._set_out()
        for _ in range(turns):
            reached = self.model.support.fingerprint
            if not self.grow_to(size, turns > 1) or self.model.support.fingerprint == reached:
                break
            self.descent.moves.start()
            self._check(size if turns > 1 else self.task.n_blocks)
        # Seen from the pruned model, a mere expansion would underrate the newcomers.
        if self.model.value < INFINITY and not self.model.first.family.is_quadratic:
            self.grow_to(size + FEW_MORE // 2, True)
        return self._keep_if_better()

    cdef int _set_out(self) except -1 nogil:
        """Remembers the model, before a look that ends in `_keep_if_better`."""
        self._incumbent_value, self._incumbent.charge = self.model.value, self._checked.charge
        return self._incumbent.assign(self.model.support)

    cdef int _keep_if_better(self) except -1 nogil:
        """Prunes the model, or else returns to the incumbent. Returns whether it has improved."""
        if self.model.value < INFINITY:
            self.obey_cap(self.cap)
            self.descent.improve(False)
        if not self.model.value < self._incumbent_value:
            self.model.refit(self._incumbent)
        self._checked.copy(self._incumbent)
        self._has_fresh_scores = self._was_cut = False
        self._reach_local_optimum(False)
        return self.model.value < self._incumbent_value - CLEAR_GAIN

    cdef bint _affords_gram(self) noexcept nogil:
        cdef double n = self.task.design.n, p = self.task.design.p
        return p <= FEW_COLUMNS or (p <= n and n * p * p <= CHEAP_GRAM)

    cdef bint _is_small(self) noexcept nogil:
        if self.working.panel.is_sparse and self.working.scalar:
            return self.task.design.p <= FEW_SPARSE_COLUMNS
        return self._affords_gram() or self.task.design.n * self.task.design.p <= FEW_ENTRIES

    cdef bint wants_marginal(self) noexcept nogil:
        """Whether products with the empty model's residual can stand in for a first check."""
        return (
            self.working.scalar and self.model.n_channels == 1 and not self.task.n_mandatory
            and not self.task.band_order and not self._is_small()
        )

    cdef index _first_size(self) except -1 nogil:
        """More where many columns stand out from the bulk, which saves passes over X."""
        cdef index p = self.task.design.p, count = 0, j
        cdef double bar = (1 - REACH) * self.model.penalty.first_charge(self.model.support, 0)
        bar *= squared_norm(self.marginal, p) / p
        for j in range(p):
            count += self.marginal[j] * self.marginal[j] > bar
        return min(max(count, LEAST_FIRST), MOST_FIRST)

    cdef int _seed(self) except -1 nogil:
        """Fills the first working set."""
        cdef index count
        if self._seeded:
            return 0
        self._seeded = True
        if self._is_small():
            return self.admit_everything()
        if self.wants_marginal():
            count = self.shortlist.by_marginal(self.marginal, self._first_size())
            self.model.admit(self.shortlist.blocks, count)
        return 0

    cdef int obey_cap(self, index cap) except -1 nogil:
        """An earlier goal may have left too large a model."""
        self.descent.moves.cap = cap
        while self.model.support.count > cap or (
            self.model.penalty.cost(self.model.support, -1, -1) == INFINITY
        ):
            self.descent.moves.start()
            self.descent.moves.descend(0)
            if not self.model.refit(self.descent.moves.support):
                self.model.support.clear()
                self.model.refit(self.model.support)
        return 0

    cdef double _charge_in_deviance(self) except? -1 nogil:
        return self.descent.moves.charge() * present_dispersion(self.model.first)

    cdef int _is_checked(self) except -1 nogil:
        if self.complete or self.cap == 0 or self.postpones_checks:
            return True
        cdef double charge = self._charge_in_deviance()
        return self._checked.covers(self.model.support, charge) or (
            self._waypoint.covers(self.model.support, charge)
            or (charge >= self._waypoint.charge and self._waypoint.includes(self.model.support))
        )

    cdef int note_waypoint(self) except -1 nogil:
        """Along a path of penalties, a model's check also serves the smaller models above it."""
        if self._checked.charge < self._waypoint.charge:
            self._waypoint.copy(self._checked)
        return 0

    cdef int _check(self, index cap) except -1 nogil:
        cdef Move drop = Move(-1, -1, INFINITY)
        cdef double surcharge = 0
        if self.model.support.count >= cap and self.descent.moves.best_drop(&drop):
            surcharge = max(drop.value - self.descent.moves.value, 0)
        self._checked.assign(self.model.support)
        self._checked.charge = self._charge_in_deviance()
        cdef double reach = 1 if self.descent.has_heavy_tails else REACH
        reach *= self.descent.moves.charge()
        cdef index wanted = LEAST_ADMITTED + self.model.support.count
        cdef index count = self.shortlist.by_check(wanted, surcharge, reach)
        cdef index more_adds = <index>(ADDS * wanted) - self.shortlist.count_adds(count)
        self._has_fresh_scores, self._was_cut = True, count == wanted
        self.model.admit(self.shortlist.blocks, count)
        if self._was_cut and more_adds > 0:  # near-copies of a member all make fair swaps
            count = self.shortlist.by_adds(more_adds, reach)
            self.model.admit(self.shortlist.blocks, count)
        more_adds = LEAST_OUTSIDERS - (
            self.working.n_blocks - self.working.n_mandatory - self.model.support.count
        )
        if more_adds > 0:
            count = self.shortlist.by_adds(more_adds, INFINITY)
            self.model.admit(self.shortlist.blocks, count)
        return 0

    cdef int wants_more(self, index cap) except -1 nogil:
        """Whether only the cap keeps another block out."""
        cdef Move move
        if self.model.support.count < cap or self.model.is_banded():
            return False
        if not self.model.expanded:
            self.descent.moves.start()
        move.value = self.descent.moves.value
        return self.descent.moves.best_entry(-1, &move)
