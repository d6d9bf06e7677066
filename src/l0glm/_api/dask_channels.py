"""A Dask y with many channels: each chunk of them is a fit of its own, and these are joined."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._base.checks import as_array
from .._base.containers import is_dask_array
from .._data.streamed import spans, with_known_chunks
from .._report.record import FitRecord, chooser_of
from .._run.progress import Progress
from .._run.solution import Solution
from .._run.solver import report_failures, select_model, warn_of_few_clusters
from .._run.threads import resolve_threads
from .._spec.model_spec import ModelSpec
from .._spec.options import BY_CHANNEL, FitOptions, updated
from .._spec.problem import Problem
from ..criteria import Criterion
from ..results import Fit

Part = tuple[ModelSpec, Solution]


def fit_by_chunk(
    X: object, y: Any, family: object, criterion: Criterion, options: FitOptions
) -> Fit:
    from dask.base import compute
    from dask.delayed import delayed

    y = with_known_chunks(y)
    by_channel = _by_channel(options, y.shape[1])
    shared, n_threads = updated(options, dict.fromkeys(by_channel)), options.get("n_threads")
    pieces = [
        (span.start, y[:, span], {name: values[..., span] for name, values in by_channel.items()})
        for span in spans(y.chunks[1])
        if span.stop > span.start
    ]
    solver = partial(_solve_chunk, family, criterion, shared)
    parts: list[Part] = []
    with Progress(options.get("progress"), y.shape[1], "channel") as bar:
        if is_dask_array(X) or isinstance(X, np.memmap):
            # X may not fit on a worker, so each chunk of y comes here, and X is read as ever.
            for first, *data in pieces:
                bar.update(first)
                parts.append(solver(X, n_threads, first, *compute(*data)))
        else:
            # Dask runs a task per thread already. X goes once to each worker that needs it.
            task = delayed(solver, pure=False)
            X, threads = delayed(X, pure=False, traverse=False), n_threads or 1
            parts += compute(*(task(X, threads, *piece) for piece in pieces))
    spec, solution = _join(parts)
    report_failures(spec, solution)
    warn_of_few_clusters(spec, criterion)
    is_capped, chosen_by = (
        options.get("max_features") is not None,
        chooser_of(options.get("method")),
    )
    return Fit(FitRecord(spec, criterion, solution, is_capped, chosen_by=chosen_by))


def _by_channel(options: FitOptions, channels: int) -> dict[str, Any]:
    found = {}
    for name, dimensions in BY_CHANNEL.items():
        values: Any = options.get(name)
        values = with_known_chunks(values) if is_dask_array(values) else as_array(values, name)
        if values.ndim == dimensions and values.shape[-1] > 1:
            if values.shape[-1] != channels:
                raise ValueError(
                    f"{name} has shape {values.shape}, which does not suit {channels} channels"
                )
            found[name] = values
    return found


def _solve_chunk(
    family: object,
    criterion: Criterion,
    shared: FitOptions,
    X: object,
    n_threads: int | None,
    first: int,
    y: object,
    own: dict[str, object],
) -> Part:
    try:
        problem = Problem(X, y, family, updated(shared, own))
        return problem.spec, select_model(problem, criterion, resolve_threads(n_threads))
    except ValueError as error:
        if first == 0:
            raise
        raise ValueError(f"{error}, counting channels from {first}") from None


def _join(parts: Sequence[Part]) -> Part:
    specs, solutions = zip(*parts, strict=True)
    counts = [spec.n_channels for spec in specs]
    for spec in specs:
        if not np.array_equal(spec.classes, specs[0].classes):
            raise ValueError(
                f"y must have the same two labels in every chunk, but has {specs[0].classes} "
                f"and {spec.classes}"
            )

    def per_channel(name: str) -> Any:
        values = [getattr(spec, name) for spec in specs]
        if values[0] is None:
            return None
        return np.concatenate(list(map(np.broadcast_to, values, counts, strict=True)))

    spec = replace(
        specs[0],
        n_channels=sum(counts),
        **{name: per_channel(name) for name in ("n", "trials", "dispersion")},
    )
    return spec, Solution.side_by_side(solutions)
