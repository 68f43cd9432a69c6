// Generated from src/ffi by `make headers`. Apache-2.0.

#ifndef RECORE_BCCUDA2D_CUH
#define RECORE_BCCUDA2D_CUH

#endif  /* RECORE_BCCUDA2D_CUH */
