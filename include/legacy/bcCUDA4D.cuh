// Generated from src/ffi by `make headers`. Apache-2.0.

#ifndef RECORE_BCCUDA4D_CUH
#define RECORE_BCCUDA4D_CUH

#endif  /* RECORE_BCCUDA4D_CUH */
