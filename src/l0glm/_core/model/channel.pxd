from ..base.memory cimport Workspace
from ..base.vmath cimport index
from ..family.family cimport Family, Scale, dispersion_at
from ..problem.working_set cimport Support, WorkingSet
from ..refit.curvature cimport Gram
from ..refit.newton cimport Newton
from ..sweep.tableau cimport Tableau


cdef class Channel(Workspace):
    cdef WorkingSet working
    cdef Family family  # follows Newton's trials
    cdef Family anchor  # stays where the quadratic model was made
    cdef Newton newton
    cdef Gram gram
    cdef Tableau tableau
    cdef index number
    cdef bint is_quasi  # selection takes Pearson's dispersion
    cdef double inherited  # dispersion
    cdef Scale scale
    cdef Scale local  # `scale`, adjusted to give the profile likelihood's slope at the fit
    cdef double* coef  # over the working set, like the next two
    cdef double* trial
    cdef double* null  # valid if any point is: the intercept alone
    cdef char* usable  # per column
    cdef double* eta
    cdef double deviance  # with the prior's term
    cdef double ceiling  # a start with a higher deviance is worse than none
    cdef index _known_columns

    cdef int bind(self, index number) except -1 nogil
    cdef int bind_rows(self, Channel whole, const double* offset) except -1 nogil
    cdef int keep_up(self) except -1 nogil
    cdef void find_usable(self, index first) noexcept nogil
    cdef void forget_from(self, index column) noexcept nogil
    cdef int start_at_null(self) except -1 nogil
    cdef void read_start(self, double* coef) noexcept nogil
    cdef void use_scale(self, Scale scale) noexcept nogil
    cdef void fix_dispersion(self, double dispersion, double floor=*) noexcept nogil
    cdef void free_dispersion(self, double least) noexcept nogil
    cdef int begin_refit(
        self, Support support, index count, bint from_tableau, bint has_gram
    ) except -1 nogil
    cdef double adopt(self) except? -1 nogil
    cdef int expand(self, Support support) except -1 nogil
    cdef int use_pilot(self, bint on) except -1 nogil
    cdef void move_anchor(self) noexcept nogil
    cdef int finish_at_edge(self, double tolerance, double room=*) except -1 nogil
    cdef void store_trial(self) noexcept nogil
    cdef bint trial_uses(self, index block) noexcept nogil
    cdef double pearson_dispersion(self, const double* eta, double* excess) noexcept nogil
    cdef int _start_over(self) except -1 nogil


cdef inline double present_dispersion(Channel channel) noexcept nogil:
    """The deviance that one unit of -2 loglik is worth, at the fit."""
    return dispersion_at(&channel.local, channel.deviance)
