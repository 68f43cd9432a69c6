// Generated from src/ffi by `make headers`. Apache-2.0.

#ifndef RECORE_CUDA_C_MATHOPS_H
#define RECORE_CUDA_C_MATHOPS_H

#endif  /* RECORE_CUDA_C_MATHOPS_H */
