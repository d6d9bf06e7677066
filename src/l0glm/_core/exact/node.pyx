"""The open nodes of the tree."""

from libc.math cimport INFINITY
from libc.stdlib cimport free, malloc, realloc
from libc.string cimport memcpy, memset

cdef double MOST_BYTES = 1 << 29


cdef int out_of_memory() except -1 with gil:
    raise MemoryError("the proof has run out of memory: lower time_limit")


cdef class Frontier:
    """Gives the lowest bound first, which closes the gap steadily. Once the nodes fill their
    share of memory it gives the deepest, which keeps their number from growing."""

    def __init__(self, index n_blocks, index n_doubles):
        self.n_blocks, self.n_doubles = n_blocks, n_doubles
        self._node_size = sizeof(Node) + n_doubles * sizeof(double) + n_blocks

    def __dealloc__(self):
        cdef index k
        for k in range(self.count):
            free(self._heap[k])
        free(self._heap)

    cdef Node* create(self, const Node* parent) except NULL nogil:
        """A copy, or zeros if `parent` is NULL. The caller pushes or frees it."""
        cdef Node* node = <Node*>malloc(self._node_size)
        if node == NULL:
            out_of_memory()
        if parent:
            memcpy(node, parent, self._node_size)
        else:
            memset(node, 0, self._node_size)
        node.memory = <double*>(node + 1)
        node.state = <char*>(node.memory + self.n_doubles)
        return node

    cdef bint _precedes(self, const Node* a, const Node* b) noexcept nogil:
        if a.depth != b.depth and (self.dives or a.bound == b.bound):
            return a.depth > b.depth
        return a.bound < b.bound

    cdef int push(self, Node* node) except -1 nogil:
        cdef index place = self.count
        cdef Node** larger
        if self.count == self._room:
            larger = <Node**>realloc(self._heap, (2 * self._room + 64) * sizeof(Node*))
            if larger == NULL:
                free(node)
                out_of_memory()
            self._heap, self._room = larger, 2 * self._room + 64
        while place and self._precedes(node, self._heap[(place - 1) // 2]):
            self._heap[place] = self._heap[(place - 1) // 2]
            place = (place - 1) // 2
        self._heap[place] = node
        self.count += 1
        if not self.dives and self.count * <double>self._node_size > MOST_BYTES:
            self.dives = True
            for place in range(self.count // 2, -1, -1):
                self._sink(place)
        return 0

    cdef void _sink(self, index place) noexcept nogil:
        cdef Node** heap = self._heap
        cdef index child = 2 * place + 1
        while child < self.count:
            child += child + 1 < self.count and self._precedes(heap[child + 1], heap[child])
            if not self._precedes(heap[child], heap[place]):
                return
            heap[child], heap[place] = heap[place], heap[child]
            place, child = child, 2 * child + 1

    cdef Node* pop(self) noexcept nogil:
        cdef Node* first = self._heap[0]
        self.count -= 1
        self._heap[0] = self._heap[self.count]
        self._sink(0)
        return first

    cdef double next_bound(self) noexcept nogil:
        return self._heap[0].bound

    cdef double least_bound(self) noexcept nogil:
        cdef double least = INFINITY
        cdef index k
        for k in range(self.count if self.dives else min(self.count, 1)):
            least = min(least, self._heap[k].bound)
        return least
