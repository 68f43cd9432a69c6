# The original entry points, which the headers named below document.

cdef extern from *:
  ctypedef int cudaError_t
