"""Cox's partial likelihood, in time linear in the rows. Responses are event indicators."""

from libc.math cimport INFINITY, exp, isfinite, log

from ..base.memory cimport address
from ..base.vmath cimport dot, index, smallest, total, vexp, vlog, zero
from .family cimport Family, Response
from .spans cimport Spans

cdef double LEAST_RISK = 1e-150  # a smaller denominator has no square

# The events of one stratum at one time. Efron's l-th of d denominators is the risk set's sum
# less the share f = l / d of the events' own; sums run over l, times the events' mean weight.
cdef struct Tie:
    index end  # in sorted rows; the risk set runs from the stratum's start to here
    index terms
    double term_weight
    double shift  # the risk set's largest predictor: risks and sums here are relative to it
    double carry  # converts the previous risk set's sums to this shift; 0 in a new stratum
    double hazard  # sum of 1 / denominator
    double relief  # sum of f / denominator
    double squares[3]  # sums of 1, f and f^2 over denominator^2
    double pull  # what `curve` charges the risk set
    double push  # and gives back to the events
    double mean  # of `curve`'s x in the risk set


cdef class Cox(Family):
    """Rows are visited by stratum and falling time, in runs that each end at an event time.

    `order` lists the rows that way, `tie_ends` where each run ends, and `stratum_ends` after
    which run each stratum ends. Rows that are never at risk of an event are left out.

    With late entry, `last_ties` has the last run in which each sorted row is at risk. Nothing is
    then carried from run to run: `spans` adds each row to the runs after its own.
    """

    cdef tuple _arrays
    cdef const index* order
    cdef const index* tie_ends
    cdef const index* stratum_ends
    cdef index n_sorted
    cdef bint efron
    cdef Tie* ties
    cdef double* event  # sorted, like the risks
    cdef double* risk
    cdef double* centred
    cdef double* denominators
    cdef double* term_weights
    cdef Spans spans  # None without late entry
    cdef double* by_tie  # what `spans` reads and writes, like the next
    cdef double* by_row

    def __init__(self, order, tie_ends, stratum_ends, bint efron, const index[:] last_ties=None):
        cdef index g, i
        self._arrays = order, tie_ends, stratum_ends
        self.order = <index*>address(order, sizeof(index))
        self.tie_ends = <index*>address(tie_ends, sizeof(index))
        self.stratum_ends = <index*>address(stratum_ends, sizeof(index))
        self.n_sorted, self.n_extras = len(order), len(tie_ends)
        self.efron, self.is_stratified = efron, len(stratum_ends) > 1
        self.coupled = self.has_own_intercept = self.is_canonical = self.can_separate = True
        if last_ties is not None:
            self.spans = Spans(self.n_sorted, self.n_extras)
            self.doubles(&self.by_tie, self.n_extras)
            self.doubles(&self.by_row, self.n_sorted)
            for g in range(self.n_extras):
                for i in range(self.tie_ends[g - 1] if g else 0, self.tie_ends[g]):
                    self.spans.set_row(i, g + 1, last_ties[i])

    cdef int bind(self, Response response) except -1 nogil:
        cdef index g, i = 0, row, n_terms = 0
        cdef double events, weight
        Family.bind(self, response)
        self.reserve(&self.ties, self.n_extras, sizeof(Tie))
        self.doubles(&self.event, self.n_sorted)
        self.doubles(&self.risk, self.n_sorted)
        self.doubles(&self.centred, self.n_sorted)
        for row in range(response.n):
            self.score[row] = self.weight[row] = 0
        for g in range(self.n_extras):
            events = weight = 0
            while i < self.tie_ends[g]:
                row = self.order[i]
                self.event[i] = response.y[row]
                events += response.y[row] * (response.frequency[row] if response.frequency else 1)
                weight += response.y[row] * response.weight[row]
                i += 1
            self.ties[g].end = i
            self.ties[g].terms = <index>events if self.efron else 1
            self.ties[g].term_weight = weight / self.ties[g].terms
            n_terms += self.ties[g].terms
        self.doubles(&self.denominators, n_terms)
        self.doubles(&self.term_weights, n_terms)
        self.resolution = 1e-14 * total(response.weight, response.n)
        return 0

    cdef inline index start_of(self, index tie) noexcept nogil:
        return self.ties[tie - 1].end if tie else 0

    cdef double set_risks(self, const double* eta) noexcept nogil:
        """Returns the weighted sum of the events' shifted predictors."""
        cdef index stratum = 0, g, i
        cdef double result = 0, shift = -INFINITY, before
        for g in range(self.n_extras):
            if g == self.stratum_ends[stratum]:
                stratum, shift = stratum + 1, -INFINITY
            if self.spans is not None and shift == -INFINITY:  # one shift serves the stratum
                for i in range(self.start_of(g), self.start_of(self.stratum_ends[stratum])):
                    shift = max(shift, eta[self.order[i]])
            before = shift if self.spans is None else -INFINITY
            for i in range(self.start_of(g), self.ties[g].end):
                self.risk[i] = eta[self.order[i]]
                shift = max(shift, self.risk[i])
            self.ties[g].shift, self.ties[g].carry = shift, 1 if shift == before else exp(
                before - shift
            )
            for i in range(self.start_of(g), self.ties[g].end):
                self.risk[i] -= shift
                result += self.event[i] * self.response.weight[self.order[i]] * self.risk[i]
        vexp(self.risk, self.risk, self.n_sorted)
        for i in range(self.n_sorted):
            self.risk[i] *= self.response.weight[self.order[i]]
        return result

    cdef inline double carried(self, index g, double at_risk) noexcept nogil:
        """The part of a risk set's sum that rows of earlier runs make up."""
        return at_risk * self.ties[g].carry if self.spans is None else self.by_tie[g]

    cdef void add_over_spans(self, double factor, double* out) noexcept nogil:
        """Each row's risk, times `by_tie` summed over the runs after its own."""
        cdef index i
        self.spans.sum_times(self.by_tie, self.by_row)
        for i in range(self.n_sorted):
            out[self.order[i]] += factor * self.risk[i] * self.by_row[i]

    cdef index set_ties(self) noexcept nogil:
        """Sums over the risk sets. Returns the number of denominators."""
        cdef double at_risk = 0, failing, share, inverse, weighted
        cdef index term = 0, g, i, step
        cdef Tie* tie
        if self.spans is not None:
            self.spans.sum_rows(self.risk, self.by_tie)
        for g in range(self.n_extras):
            tie = &self.ties[g]
            at_risk, failing = self.carried(g, at_risk), 0
            for i in range(self.start_of(g), tie.end):
                at_risk += self.risk[i]
                failing += self.event[i] * self.risk[i]
            tie.hazard = tie.relief = tie.squares[0] = tie.squares[1] = tie.squares[2] = 0
            for step in range(tie.terms):
                share = <double>step / tie.terms
                self.denominators[term] = at_risk - share * failing
                self.term_weights[term] = tie.term_weight
                inverse = 1 / self.denominators[term]
                weighted = tie.term_weight * inverse
                tie.hazard += weighted
                tie.relief += weighted * share
                tie.squares[0] += weighted * inverse
                tie.squares[1] += weighted * inverse * share
                tie.squares[2] += weighted * inverse * share * share
                term += 1
        return term

    cdef double evaluate(self, const double* eta) noexcept nogil:
        cdef double loglik = self.set_risks(eta), hazard = 0
        cdef index n_terms = self.set_ties(), g, i, row
        for g in range(self.n_extras - 1, -1, -1):
            hazard += self.ties[g].hazard
            for i in range(self.start_of(g), self.ties[g].end):
                row = self.order[i]
                self.weight[row] = self.risk[i] * (hazard - self.event[i] * self.ties[g].relief)
                self.score[row] = self.event[i] * self.response.weight[row] - self.weight[row]
            hazard *= self.ties[g].carry
        if self.spans is not None:
            if smallest(self.denominators, n_terms) < LEAST_RISK:
                return INFINITY
            for g in range(self.n_extras):
                self.by_tie[g] = self.ties[g].hazard
            self.add_over_spans(1, self.weight)
            self.add_over_spans(-1, self.score)
        vlog(self.denominators, self.denominators, n_terms)
        loglik -= dot(self.term_weights, self.denominators, n_terms)
        return -2 * loglik if isfinite(loglik) else INFINITY

    cdef void curve(self, const double* x, double* out) noexcept nogil:
        cdef index g, i, row
        cdef double at_risk = 0, pull = 0, failing, term
        cdef Tie* tie
        for row in range(self.response.n):
            out[row] = self.weight[row] * x[row]
        if self.spans is not None:
            for i in range(self.n_sorted):
                self.by_row[i] = self.risk[i] * x[self.order[i]]
            self.spans.sum_rows(self.by_row, self.by_tie)
        for g in range(self.n_extras):
            tie = &self.ties[g]
            at_risk, failing = self.carried(g, at_risk), 0
            for i in range(self.start_of(g), tie.end):
                term = self.risk[i] * x[self.order[i]]
                at_risk += term
                failing += self.event[i] * term
            tie.pull = tie.squares[0] * at_risk - tie.squares[1] * failing
            tie.push = tie.squares[1] * at_risk - tie.squares[2] * failing
            tie.mean = (tie.hazard * at_risk - tie.relief * failing) / (tie.terms * tie.term_weight)
        for g in range(self.n_extras - 1, -1, -1):
            tie = &self.ties[g]
            pull += tie.pull
            for i in range(self.start_of(g), tie.end):
                out[self.order[i]] -= self.risk[i] * (pull - self.event[i] * tie.push)
            pull *= tie.carry
        if self.spans is not None:
            for g in range(self.n_extras):
                self.by_tie[g] = self.ties[g].pull
            self.add_over_spans(-1, out)

    cdef void centre_strata(self, double* x) noexcept nogil:
        cdef index stratum = 0, first = 0, end, i
        cdef double weight, mean
        if not self.is_stratified:
            return
        while first < self.n_sorted:
            end, weight, mean = self.start_of(self.stratum_ends[stratum]), 1e-300, 0
            for i in range(first, end):
                weight += self.response.weight[self.order[i]]
                mean += self.response.weight[self.order[i]] * x[self.order[i]]
            mean /= weight
            for i in range(first, end):
                self.centred[i] = x[self.order[i]] - mean
            stratum, first = stratum + 1, end
        zero(x, self.response.n)
        for i in range(self.n_sorted):
            x[self.order[i]] = self.centred[i]

    cdef void split_score(self, const double* x, double* out) noexcept nogil:
        """The score residuals of Lin and Wei (1989)."""
        cdef index g, i, row
        self.curve(x, out)
        for row in range(self.response.n):
            out[row] = -out[row]
        for g in range(self.n_extras):
            for i in range(self.start_of(g), self.ties[g].end):
                row = self.order[i]
                out[row] += self.event[i] * self.response.weight[row] * (x[row] - self.ties[g].mean)

    def schoenfeld(self, const double[::1] x, double[::1] out):
        """Each event's x less the mean of its risk set, as last evaluated. Other rows get 0."""
        cdef index g, i
        self.curve(&x[0], &out[0])
        out[:] = 0
        for g in range(self.n_extras):
            for i in range(self.start_of(g), self.ties[g].end):
                out[self.order[i]] = self.event[i] * (x[self.order[i]] - self.ties[g].mean)

    cdef void extras(self, double* out) noexcept nogil:
        """The logarithm of each event time's step in the baseline cumulative hazard."""
        cdef index g
        for g in range(self.n_extras):
            out[g] = log(self.ties[g].hazard) - self.ties[g].shift
