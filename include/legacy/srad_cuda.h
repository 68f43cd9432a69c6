// Generated from src/ffi by `make headers`. Apache-2.0.

#ifndef RECORE_SRAD_CUDA_H
#define RECORE_SRAD_CUDA_H

#endif  /* RECORE_SRAD_CUDA_H */
