"""Runs a task's goals: its channels in parallel, or one problem with threads inside it."""

from libc.math cimport sqrt
from libc.string cimport memset

from ..base.memory cimport Workspace, address
from ..base.threads cimport Watch, spread_watched
from ..base.vmath cimport dot, index
from ..design.survey cimport Survey
from ..family.family cimport Family
from ..model.model cimport Counters
from ..problem.task cimport Goal, Task
from .report cimport N_STATISTICS, Report
from .solver cimport Solver

import numpy as np

cdef enum:
    BATCH_ENTRIES = 1 << 22  # columns or rows, times the channels that share their first pass
    LEAST_BATCH = 18  # channels
    LOGGED = 10

LOG_FIELDS = (
    "value", "lower_bound", "size", "working_blocks", "scans", "refits", "moves", "kicks", "vetoes",
    "nodes",
)


cdef void write_log(Solver solver, double* out) noexcept nogil:
    cdef Counters counters = solver.model.counters
    out[0], out[1] = solver.model.value, solver.minimiser.outcome.lower_bound
    out[2] = solver.model.support.count
    out[3] = solver.working.n_blocks - solver.working.n_mandatory
    out[4], out[5], out[6], out[7] = counters.scans, counters.refits, counters.moves, counters.kicks
    out[8], out[9] = solver.vetoes.count, solver.minimiser.exact.nodes


cdef class Run(Workspace):
    cdef Task task
    cdef Watch watch
    cdef void** solvers  # per thread
    cdef void** goals
    cdef void** reports  # per reported goal and thread
    cdef index n_goals, n_reported, first_channel
    cdef int threads
    cdef double* statistics  # per reported goal and channel, `stride` apart
    cdef index stride
    cdef double* log  # per channel and goal; NULL if not wanted
    cdef float* marginals
    cdef index* finished  # goals, per thread

    def __init__(self, Task task, list goals, int threads, progress):
        cdef bint one_problem = task.shared_support or task.n_channels == 1
        self.task, self.n_goals = task, len(goals)
        self.n_reported = sum([goal.reported for goal in goals])
        self.watch = Watch(None if progress is None else lambda: progress(self.n_finished()))
        self.threads = 1 if one_problem else min(threads, task.n_channels)
        inner = threads if one_problem else 1
        survey = None if one_problem or task.weight.stride else Survey()
        self.hold(
            &self.solvers, [Solver(task, inner, self.watch, survey) for _ in range(self.threads)]
        )
        cdef Family family = (<Solver>self.solvers[0]).model.first.family
        self.stride = <index>N_STATISTICS + family.n_extras
        self.hold(&self.goals, goals)
        self.hold(
            &self.reports, [Report(family.width) for _ in range(self.n_reported * self.threads)]
        )
        self.indices(&self.finished, self.threads)
        memset(self.finished, 0, self.threads * sizeof(index))

    cdef tables(self, index reported):
        cdef void** reports = self.reports + reported * self.threads
        tables = [(<Report>reports[thread]).tables() for thread in range(self.threads)]
        return tables[0] if self.threads == 1 else map(np.concatenate, zip(*tables))

    cdef double n_finished(self):
        return sum([self.finished[k] for k in range(self.threads)]) / <double>self.n_goals

    cdef int solve(self, Solver solver, index item, int thread) except -1 nogil:
        cdef index channel = self.first_channel + item, g, reported = 0
        cdef const float* marginal = NULL
        if self.marginals:
            marginal = self.marginals + item * self.task.design.p
        solver.begin(channel, marginal)
        for g in range(self.n_goals):
            solver.pursue(<Goal>self.goals[g])
            if self.log:
                write_log(solver, self.log + (channel * self.n_goals + g) * LOGGED)
            if self.n_reported > 1:
                solver.local_search.note_waypoint()
            if (<Goal>self.goals[g]).reported:
                solver.describe(
                    <Report>self.reports[reported * self.threads + thread],
                    self.statistics + reported * self.task.n_channels * self.stride, self.stride,
                )
                reported += 1
            self.finished[thread] += 1
        return 0

    cdef int share_first_pass(self, Solver solver, index count) except -1 nogil:
        """Does for a batch of channels what each one's own survey would have done."""
        cdef index n = self.task.design.n, p = self.task.design.p, first = 0, c
        cdef const double* score
        solver.probe.team.threads = self.threads
        if self.first_channel == 0:
            solver.fit_intercept(0)
            solver.take_survey()
        if solver.local_search.wants_marginal():
            self.floats(&self.marginals, count * p)
            solver.probe.weight = self.task.weight.data
            solver.probe.make_room(self.task.design, 0, count)
            for c in range(count):
                solver.fit_intercept(self.first_channel + c)
                score = solver.model.first.anchor.score
                solver.probe.load(c, score, 1 / (sqrt(dot(score, score, n)) + 1e-300), False)
            while first < p:
                self.watch.poll()
                self.task.design.cross(
                    solver.probe, first, min(self.task.design.stretch, p - first),
                    self.marginals + first, p, NULL,
                )
                first += self.task.design.stretch
        solver.probe.team.threads = 1
        return 0

    cdef int execute(self) except -1 nogil:
        cdef index problems = 1 if self.task.shared_support else self.task.n_channels
        cdef index count = problems
        while self.first_channel < problems:
            if not (<Solver>self.solvers[0]).owns_survey:
                if (<Solver>self.solvers[0]).local_search.wants_marginal():
                    count = BATCH_ENTRIES // max(self.task.design.p, self.task.design.n)
                    count = min(max(count, LEAST_BATCH), problems - self.first_channel)
                self.share_first_pass(<Solver>self.solvers[0], count)
            spread_watched(solve_item, <void*>self, count, self.threads, self.watch)
            self.first_channel += count
        return 0


cdef int solve_item(void* run, index item, int thread) except -1 nogil:
    return (<Run>run).solve(<Solver>(<Run>run).solvers[thread], item, thread)


def solve(Task task, list goals, int threads, progress=None, log=None):
    """Returns, for each reported goal, its statistics (channels x Statistic), entries and pairs.

    `progress` is called now and then with the number of finished channels, fractions too.
    `log` is filled if given: supports x goals x LOG_FIELDS.
    """
    cdef Run run = Run(task, goals, threads, progress)
    statistics = np.zeros((run.n_reported, task.n_channels, run.stride))
    run.statistics = <double*>address(statistics, sizeof(double))
    run.log = <double*>address(log, sizeof(double))
    try:
        with nogil:
            run.execute()
    finally:
        run.watch._on_tick = None  # it refers to the run, whose memory should go at once
    return [(statistics[goal], *run.tables(goal)) for goal in range(run.n_reported)]
