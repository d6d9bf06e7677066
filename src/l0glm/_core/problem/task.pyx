"""What Python asks of the solver: the data, and the goals to reach on it.

Arrays are C-contiguous: float64, intp or bool. Those with a row per channel may have one row.
"""

from ..base.memory cimport address


cdef void* hold(list arrays, array, size_t itemsize) except? NULL:
    arrays.append(array)
    return address(array, itemsize)


cdef PerChannel by_channel(list arrays, values) except *:
    cdef index stride = 0 if values is None or len(values) == 1 else values.size // len(values)
    return PerChannel(<double*>hold(arrays, values, sizeof(double)), stride)


cdef class Goal:
    """One model to find in each channel. Goals run in order, each from the last one's model.

    price: given a sample size and the count of selected blocks by size class, a list of the
        penalty and, optionally, of those with one more block of the last class, two more, ...
    sample_sizes, caps: per channel; a cap is the most blocks.
    prior: the precision of a normal prior on standardised coefficients, during selection.
    ridge: the same, but as given, and in the report too.
    known_dispersion: per channel; for QUASI, the least that it may be.
    level: the guard's chance of any false block among `n_candidates`; 0 for no guard.
    tests_dispersion: whether the report looks for overdispersion.
    by_sandwich: whether covariances come from the clusters' scores, or else the rows'.
    blocks: the support, for REFIT.
    n_best: how many supports a proof should rank after the search; 0 for no proof.
    reported: False for a goal that only informs the next.
    """

    def __init__(
        self, price, sample_sizes, caps, Method method, Dispersion dispersion,
        known_dispersion=None,
        Limit limit=DEFAULT, double prior=0, blocks=None, bint reported=True,
        double level=0, double n_candidates=1, bint tests_dispersion=False, bint by_sandwich=False,
        double ridge=0, index n_best=0,
    ):
        self._arrays = []
        self.price, self.method, self.dispersion, self.limit = price, method, dispersion, limit
        self.sample_sizes = by_channel(self._arrays, sample_sizes)
        self.caps = by_channel(self._arrays, caps)
        self.known_dispersion = by_channel(self._arrays, known_dispersion)
        self.prior, self.ridge, self.reported = prior, ridge, reported
        self.n_best = n_best
        self.level, self.n_candidates = level, n_candidates
        self.tests_dispersion, self.by_sandwich = tests_dispersion, by_sandwich
        self.blocks = <index*>hold(self._arrays, blocks, sizeof(index))
        self.n_blocks = 0 if blocks is None else len(blocks)


cdef class Task:
    """The data. A block is what enters or leaves whole: a group, or else one column."""

    def __init__(
        self, Design design, make_family, index width, y, weight, frequency, offset,
        bint shared_support,
    ):
        """`weight` includes `frequency`."""
        self._arrays = []
        self.design, self.make_family, self.width = design, make_family, width
        self.n_channels, self.shared_support = len(y), shared_support
        self.y = by_channel(self._arrays, y)
        self.weight = by_channel(self._arrays, weight)
        self.offset = by_channel(self._arrays, offset)
        self.frequency = <double*>hold(self._arrays, frequency, sizeof(double))
        self.n_blocks, self.n_classes = design.p, 1

    def set_columns(
        self, bint intercept, bint bounded_intercept, bounded, mandatory, closed, start
    ):
        """`closed` marks the blocks that are mandatory; `start` is channels x columns x width."""
        self.has_intercept, self.bounded_intercept = intercept, bounded_intercept
        self.bounded = <char*>hold(self._arrays, bounded, sizeof(char))
        self.mandatory = <index*>hold(self._arrays, mandatory, sizeof(index))
        self.n_mandatory = 0 if mandatory is None else len(mandatory)
        self.closed = <char*>hold(self._arrays, closed, sizeof(char))
        self.start = by_channel(self._arrays, start)

    def set_groups(self, starts, columns, size_classes, index n_classes):
        self.group_start = <index*>hold(self._arrays, starts, sizeof(index))
        self.group_column = <index*>hold(self._arrays, columns, sizeof(index))
        self.group_class = <index*>hold(self._arrays, size_classes, sizeof(index))
        self.n_blocks, self.n_classes = len(size_classes), n_classes

    def set_clusters(self, cluster):
        """Numbered from 0 without gaps."""
        self.cluster = <index*>hold(self._arrays, cluster, sizeof(index))
        self.n_clusters = cluster.max() + 1

    def set_band(self, order, index window):
        """Selectable columns by first row, and how many neighbours are searched together."""
        self.band_order = <index*>hold(self._arrays, order, sizeof(index))
        self.band_length, self.window = len(order), window

    def set_ridge(self, double gamma, bint relaxed):
        self.gamma, self.relaxed = gamma, relaxed

    def set_proofs(self, double time_limit, bint is_concave):
        """The seconds that all of a run's proofs may take, and whether refits are global."""
        self.time_limit, self.is_concave = time_limit, is_concave

    cdef Response response(self, index channel) noexcept nogil:
        return Response(
            self.design.n, of_channel(self.y, channel), of_channel(self.weight, channel),
            self.frequency,
        )

    cdef bint may_use(self, index channel, index column) noexcept nogil:
        """False if a zero start excludes this selectable column."""
        cdef const double* start = of_channel(self.start, channel)
        cdef index t
        if start == NULL:
            return True
        for t in range(self.width):
            if start[column * self.width + t] != 0:
                return True
        return False
