// Generated from src/ffi by `make headers`. Apache-2.0.

#ifndef RECORE_SRAD_CUDA_H
#define RECORE_SRAD_CUDA_H

// Rodinia's two SRAD kernels, as C functions that do the launch. A program that launches them itself,
// with <<<>>>, includes srad_kernel.cu instead of this header.
//
// Each array holds `rows` rows of `cols` floats, in host, pinned, managed or device memory, and one
// that is written overlaps no other. The work is done where the arrays lie. On device memory alone
// it is queued on the legacy default stream; otherwise it is done when the call returns.
// A failure prints one line on stderr, and sets `recore_last_error()`.

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The first half of an iteration. Writes each pixel's differences to its east, west, north and
// south neighbours, and its diffusion coefficient to `C_cuda`.
//
// `q0sqr` is variance / mean^2 over the region of interest. Below 0, where rounding can put it on
// a flat region, it counts as 0. `block_size` has no effect.
void srad_cuda_1(float *E_C,
                 float *W_C,
                 float *N_C,
                 float *S_C,
                 float *J_cuda,
                 float *C_cuda,
                 int cols,
                 int rows,
                 float q0sqr,
                 int block_size);

// The second half. Moves `J_cuda` on by the time step `lambda`, from what `srad_cuda_1` wrote.
//
// `q0sqr` must be finite, as there. Neither it nor `block_size` has any effect.
void srad_cuda_2(float *E_C,
                 float *W_C,
                 float *N_C,
                 float *S_C,
                 float *J_cuda,
                 float *C_cuda,
                 int cols,
                 int rows,
                 float lambda,
                 float q0sqr,
                 int block_size);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* RECORE_SRAD_CUDA_H */
