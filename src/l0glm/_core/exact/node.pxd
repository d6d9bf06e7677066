from ..base.vmath cimport index

cdef enum:  # what a node has decided about a block
    FREE
    IN
    OUT

# The supports that hold every IN block, no OUT block, and from `least` to `most` blocks.
cdef struct Node:
    double bound  # on the criterion of those that could beat the bar
    double found  # the criterion of the IN blocks alone, if a visit has just found it to win
    index least, most
    index depth
    index branch  # the block to decide next, or -1
    bint is_fitted  # `loss` and the coefficients are those of all blocks that are not OUT
    bint is_enclosed  # it holds a range for each row's predictor
    double loss
    double slope, barrier  # where the relaxation stopped
    double* memory  # laid out by the kind of bound
    char* state  # per block of the working set


cdef class Frontier:
    cdef index n_blocks, n_doubles, count
    cdef size_t _node_size
    cdef index _room
    cdef Node** _heap
    cdef bint dives

    cdef Node* create(self, const Node* parent) except NULL nogil
    cdef int push(self, Node* node) except -1 nogil
    cdef Node* pop(self) noexcept nogil
    cdef double next_bound(self) noexcept nogil
    cdef double least_bound(self) noexcept nogil
    cdef bint _precedes(self, const Node* a, const Node* b) noexcept nogil
    cdef void _sink(self, index place) noexcept nogil
