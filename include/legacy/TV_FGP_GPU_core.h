// Generated from src/ffi by `make headers`. Apache-2.0.

#ifndef RECORE_TV_FGP_GPU_CORE_H
#define RECORE_TV_FGP_GPU_CORE_H

// The original header includes this, and its callers lean on that.
#include <memory.h>

#endif  /* RECORE_TV_FGP_GPU_CORE_H */
