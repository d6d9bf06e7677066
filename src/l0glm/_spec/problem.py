"""A fit's data and options, checked and laid out for the solver."""

from functools import cached_property, partial

import numpy as np

from .. import families
from .._base.checks import (
    Floats,
    Indices,
    Mask,
    as_array,
    by_channel,
    encode_labels,
    finite_floats,
    flag,
    number,
    one_of,
    per_row,
    place_of,
    require,
    whole_number,
)
from .._base.containers import collected
from .._core.problem.task import Task
from .._data.covariates import with_covariates
from .._data.labels import check_aligned, declared_levels, response_names
from .._data.readers import read_matrix
from .._data.responses import Response, looks_like_survival
from .._data.whitened import WhitenedMatrix
from .columns import per_column, resolve_blocks, resolve_bounds, resolve_start
from .mixed_model import MixedModel, check_mixed_model
from .model_spec import ModelSpec
from .options import DEFAULTS, FitOptions


class Problem:
    """What `fit` is given, apart from the penalty.

    Under a kinship, its rows are whitened at `heritability`: by default the mandatory columns'.
    """

    def __init__(
        self,
        X: object,
        y: object,
        family: object,
        options: FitOptions,
        heritability: float | None = None,
    ) -> None:
        options = DEFAULTS | options
        self.family, link = families.resolve(family, options["link"])
        self.method = one_of(options["method"], "method", ("auto", "exact", "adaptive_ridge"))
        self.time_limit = _seconds(options["time_limit"])
        most, n_candidates = options["max_features"], options["n_candidates"]
        self.max_features = None if most is None else whole_number(most, "max_features", 0)
        intercept, has_baseline = flag(options["intercept"], "intercept"), self.family.has_baseline
        self.matrix = with_covariates(
            read_matrix(X, intercept=intercept or has_baseline),
            options["covariates"],
            intercept=intercept or has_baseline,
        )
        offset, cluster, dispersion = options["offset"], options["cluster"], options["dispersion"]
        y = collected(y)
        self._read_rows(y, *map(collected, (options["weights"], options["frequency"], offset)))
        is_default = isinstance(family, str) and self.family.name == "gaussian"
        if is_default and looks_like_survival(self.response.values):
            raise ValueError(
                'y looks like survival times and events: pass family="cox" or, if its columns '
                "really are Gaussian channels, family=l0glm.families.Gaussian()"
            )
        self.cluster = None if cluster is None else self._number_clusters(collected(cluster), y)
        own, n_beside = self.matrix.own, self.matrix.n_beside
        blocks = resolve_blocks(own, options["always_include"], options["groups"])
        nonnegative = per_column(options["nonnegative"], "nonnegative", own)
        bounded = resolve_bounds(nonnegative, blocks.n_columns)
        self.bounded = None if bounded is None else np.pad(bounded, (0, n_beside))
        blocks = blocks.extended(n_beside)
        self.mixed: MixedModel | None = None
        if options["kinship"] is not None:
            self._given = y, family, options
            self._whiten(link, intercept, blocks.mandatory, heritability)
        n, trials = self._sample_sizes()
        self.spec = ModelSpec(
            family=self.family,
            link=link,
            blocks=blocks,
            names=self.matrix.names,
            classes=self.response.classes,
            has_channels=self.response.values.ndim == 2,
            n_channels=len(self.y),
            shared_support=flag(options["shared_support"], "shared_support") and len(self.y) > 1,
            has_intercept=intercept and not has_baseline,
            has_offset=offset is not None,
            width=self.family.width(self.response),
            n_intercepts=self.family.n_intercepts(self.response, intercept),
            n=n,
            trials=trials,
            dispersion=None if dispersion is None else self._known_dispersion(dispersion),
            p=max(blocks.n_selectable(), 1)
            if n_candidates is None
            else number(n_candidates, "n_candidates", 1),
            is_bounded=self.bounded is not None,
            encoding=self.matrix.encoding,
            n_clusters=None if self.cluster is None else int(self.cluster.max()) + 1,
            response_names=response_names(y),
            ridge=number(options["ridge"], "ridge", 0),
            n_beside=n_beside,
            covariates=self.matrix.covariates,
            variants=self.matrix.variants,
            heritability=None if self.mixed is None else self.mixed.whitening.heritability,
        )
        self.task = Task(
            self.matrix.design,
            partial(self.family.kernel, link, self.response),
            self.spec.width,
            self.y,
            self.weight,
            self.frequency,
            self.offset,
            self.spec.shared_support,
        )
        if self.cluster is not None:
            self.task.set_clusters(self.cluster)
        gamma = number(options["gamma"], "gamma", 0, strict=True)
        self.task.set_ridge(gamma, flag(options["relaxed"], "relaxed"))
        self._describe_columns(self.bounded, per_column(options["start"], "start", own))

    def _read_rows(self, y: object, weights: object, frequency: object, offset: object) -> None:
        n = self.matrix.shape[0]
        responses = as_array(y, "y")
        shape = responses.shape
        if len(shape) not in (1, 2) or shape[0] != n or 0 in shape:
            raise ValueError(f"y must have {n} rows, as X has, but has shape {shape}")
        check_aligned(
            self.matrix.index, y=y, weights=weights, frequency=frequency, offset=offset,
            strata=getattr(self.family, "strata", None),
        )  # fmt: skip
        channels = shape[1] if len(shape) == 2 and self.family.rowwise else 1

        self.has_weights = weights is not None
        self.weight: Floats = np.ones((1, n))
        self.frequency: Floats | None = None
        self.offset: Floats | None = None
        if weights is not None:
            values = per_row(weights, "weights", n, channels)
            require(values >= 0, values, "weights", "nonnegative")
            self.weight = by_channel(values)
        self.prior_weight = self.weight
        if frequency is not None:
            values = per_row(frequency, "frequency", n)
            whole = (values >= 0) & (values == np.rint(values))
            require(whole, values, "frequency", "a nonnegative whole number")
            self.frequency = by_channel(values)[0]
            self.weight = self.weight * self.frequency
        if offset is not None:
            self.family.check_offset()
            shifts = per_row(offset, "offset", n, channels, finite=False)

        self.present = self.weight > 0
        if (weights is not None or frequency is not None) and not self.present.any(axis=1).all():
            where = f" in channel {np.argmin(self.present.any(axis=1))}" * (len(self.weight) > 1)
            raise ValueError(f"weights and frequency leave no row{where}: all are zero")
        has_absent = (weights is not None or frequency is not None) and not self.present.all()
        if offset is not None:
            shifts = self._without_absent(shifts, 0.0) if has_absent else shifts
            self.offset = by_channel(finite_floats(shifts, "offset"))
        if has_absent and responses.dtype.kind == "f" and declared_levels(y) is None:
            y = self._without_absent(responses, self._first_present(responses))
        self.response: Response = self.family.encode(y, self.present[0], self.has_weights)
        self.y = by_channel(self.response.values)

    def _whiten(
        self, link: str, intercept: bool, mandatory: Indices, heritability: float | None
    ) -> None:
        """A fold's X is whitened already, and its frequency counts whitened rows."""
        options = self._given[2]
        if not isinstance(self.matrix, WhitenedMatrix):
            check_mixed_model(self.family, link, len(self.y), options)
            check_aligned(self.matrix.index, kinship=options["kinship"])
        target = self.y[0] if self.offset is None else self.y[0] - self.offset[0]
        self.mixed = MixedModel(
            self.matrix, options["kinship"], target, intercept, mandatory, heritability
        )
        self.matrix, whitening = self.mixed.matrix, self.mixed.whitening
        self.y, self.offset = by_channel(whitening.times(target[:, None])), None
        self.weight = self.weight * whitening.precision
        self.prior_weight = self.prior_weight * whitening.precision

    @property
    def precision(self) -> float:
        """The part of every row's weight that only makes up for how whitening has scaled it."""
        return 1.0 if self.mixed is None else self.mixed.whitening.precision

    def at_heritability(self, heritability: float) -> Problem:
        assert self.mixed is not None
        y, family, options = self._given
        options = options | {"kinship": self.mixed.whitening.kinship}
        return Problem(self.mixed.matrix.plain, y, family, options, heritability)

    def _number_clusters(self, cluster: object, y: object) -> Indices:
        """In order of appearance among the rows present, so that the labels do not matter."""
        check_aligned(self.matrix.index, y=y, cluster=cluster)
        n, (_, codes) = self.matrix.shape[0], encode_labels(cluster, "cluster")
        if codes.shape not in ((n,), (n, 1)):
            raise ValueError(f"cluster must have a label for each of {n} rows, not {codes.shape}")
        present, numbers = self.present.any(axis=0), np.zeros(n, np.intp)
        _, firsts, codes = np.unique(codes.ravel()[present], return_index=True, return_inverse=True)
        if len(firsts) < 2:
            raise ValueError("cluster must have at least two distinct labels among the rows in use")
        numbers[present] = np.argsort(np.argsort(firsts))[codes]
        return numbers

    @cached_property
    def is_categorical(self) -> bool:
        return self.family.is_categorical(self.y)

    def _without_absent(self, values: Floats, filler: Floats | float) -> Floats:
        """An absent row may hold anything, such as 0 / 0 or log(0). One whose frequency alone is
        zero keeps its finite values, since that is how a fold holds rows out."""
        columns = values.reshape(len(values), -1)
        weightless, absent = self.prior_weight.T == 0, ~self.present.T
        if columns.shape[1] == 1:  # all channels share it
            weightless, absent = (mask.all(axis=1, keepdims=True) for mask in (weightless, absent))
        unused = weightless | (absent & ~np.isfinite(columns))
        return np.where(unused, filler, columns).reshape(values.shape)

    def _first_present(self, values: Floats) -> Floats:
        """For each column, a value that is in use, and so must be valid anyway."""
        columns = values.reshape(len(values), -1)
        first = columns[self.present.argmax(axis=1), np.arange(columns.shape[1])]
        return np.where(np.isfinite(first), first, 1)  # so that an error names the row in use

    def _sample_sizes(self) -> tuple[Floats, Floats]:
        if not self.has_weights and self.frequency is None and self.family.rowwise:
            n = np.array([float(self.matrix.shape[0])])
            return n, n
        counted = self.present if self.frequency is None else self.present * self.frequency
        if self.family.has_baseline:
            counted = counted * self.y
        n = counted.sum(axis=1, dtype=np.float64)
        # Weights below 1 scale the likelihood down, but take no rows away.
        if self.has_weights and self.family.weights_are_trials:
            return n, np.maximum(self.weight.sum(axis=1), n)
        return n, n

    def _known_dispersion(self, dispersion: object) -> Floats:
        values = finite_floats(dispersion, "dispersion").reshape(-1)
        if len(values) not in (1, len(self.y)):
            raise ValueError(
                f"dispersion must be one number, or one for each of {len(self.y)} channels, "
                f"not {len(values)}"
            )
        if not (values > 0).all():
            raise ValueError(f"dispersion must be positive, but is {values.min()}")
        if self.family.dispersion == "none" and (values != 1).any():
            raise ValueError(
                f"dispersion is 1 in the {self.family.name} family: "
                "quasipoisson and quasibinomial take other values"
            )
        return values.copy()

    def _refuse_unreachable_rows(self, bounded: Mask | None) -> None:
        """For links under which a predictor of zero is a mean of zero."""
        impossible = self.matrix.rows_without_rise(bounded) & self.present[0] & (self.y[0] > 0)
        if self.offset is not None:
            impossible &= self.offset[0] <= 0
        if impossible.any():
            raise ValueError(
                f"y is positive at {place_of(impossible)}, where neither a column of X nor the "
                "offset can give a positive mean: use an intercept, or drop that row"
            )

    def _describe_columns(self, bounded: Mask | None, start: object) -> None:
        spec, blocks = self.spec, self.spec.blocks
        contrasts = self.family.class_basis(spec.width)
        if contrasts is not None and bounded is not None:
            raise ValueError(
                "nonnegative is refused for multinomial: a column's coefficients sum to zero"
            )
        self.start = None
        if start is not None:
            own = resolve_start(start, spec.n_own_columns, spec.n_channels, contrasts)
            self.start = np.pad(own, ((0, 0), (0, spec.n_beside), (0, 0)))
        needs_positive_predictor = spec.link in ("identity", "sqrt") and not self.family.is_normal
        # Of several channels, one that fails must not stop the others.
        if needs_positive_predictor and not spec.has_intercept and spec.n_channels == 1:
            self._refuse_unreachable_rows(bounded)
        intercept_is_baseline = bounded is not None and needs_positive_predictor
        self.task.set_columns(
            spec.has_intercept,
            intercept_is_baseline,
            bounded,
            blocks.mandatory,
            blocks.closed(),
            self.start,
        )
        self.block_sizes: tuple[int, ...] = (1,)  #: the distinct numbers of columns, rising
        if blocks.group_of is not None:
            lengths = blocks.lengths()
            sizes, size_classes = np.unique(lengths, return_inverse=True)
            self.block_sizes = tuple(sizes.tolist())
            columns = np.argsort(blocks.group_of, kind="stable")
            self.task.set_groups(np.append(0, lengths.cumsum()), columns, size_classes, len(sizes))
        elif (
            self.family.rowwise
            and self.method == "auto"
            and self.cluster is None  # which ties distant rows together
            and (band := self.matrix.band(blocks.mandatory))
        ):
            self.task.set_band(*band)

    @cached_property
    def distinct_rows(self) -> Floats:
        """Of X and y together, per channel or one for all. Exact unless far above p."""
        n, p = self.matrix.shape
        rows: Floats = self.present.sum(axis=1, dtype=np.float64)
        enough = min(n, 2 * p + 2)
        if self.present.all():
            head = min(n, 2 * enough)
            if len(self.y) == 1 and _n_distinct(self.y[0, :head]) >= enough:
                return rows
            # Few columns tell continuous rows apart, but not genotypes or sparse ones.
            for columns in (4, 256) if self.matrix.design.entries == n * p else ():
                if _n_distinct(self.matrix.row_fingerprints(head, columns)) >= enough:
                    return rows
        fingerprints = self.matrix.row_fingerprints(n, p)
        if _n_distinct(fingerprints) == n or all(
            _n_distinct(fingerprints[present]) >= enough for present in self.present
        ):
            return rows
        pairs = fingerprints + 1j * self.y
        present = np.broadcast_to(self.present, pairs.shape)
        return np.array([len(np.unique(a[b])) for a, b in zip(pairs, present, strict=True)], float)


def _seconds(time_limit: object) -> float:
    is_unlimited = time_limit is None or (isinstance(time_limit, float) and time_limit == np.inf)
    return np.inf if is_unlimited else number(time_limit, "time_limit", 0)


def _n_distinct(values: Floats) -> int:
    ordered = np.sort(values)  # several times as quick as `np.unique`
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
