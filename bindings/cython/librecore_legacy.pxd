# Generated from src/ffi by `make headers`. Apache-2.0.

# The original entry points, which the headers named below document.

cdef extern from *:
  ctypedef int cudaError_t

cdef extern from "TV_FGP_GPU_core.h" nogil:

  int TV_FGP_GPU_main(float *Input,
                      float *Output,
                      float *infovector,
                      float lambdaPar,
                      int iter,
                      float epsil,
                      int methodTV,
                      int nonneg,
                      int dimX,
                      int dimY,
                      int dimZ);

  int recore_ccpi_fgp(float *Input,
                      float *Output,
                      float *infovector,
                      float lambdaPar,
                      int iter,
                      float epsil,
                      int methodTV,
                      int nonneg,
                      int gpu_device,
                      int dimX,
                      int dimY,
                      int dimZ,
                      int step_divisor);

cdef extern from "your_blend.h" nogil:

  ctypedef struct uchar4:
    pass

  void your_blend(const uchar4 *source,
                  size_t rows,
                  size_t cols,
                  const uchar4 *dest,
                  uchar4 *output);

cdef extern from "srad_cuda.h" nogil:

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

  void srad_cuda_2(float *E_C,
                   float *W_C,
                   float *N_C,
                   float *S_C,
                   float *J_cuda,
                   float *C_cuda,
                   int cols,
                   int rows,
                   float lambda_,
                   float q0sqr,
                   int block_size);

cdef extern from "cuda_c_mathops.h" nogil:

  void cuda_c_inplaceAddScalar(float *ptr, const float *offset, int tile_len, int sz);

  void cuda_c_inplaceAddHostScalar(float *ptr, float val, int tile_len, int sz);

  void cuda_c_inplaceAddImages(float *im1, const float *im2, int tile_len, int sz);

  void cuda_c_addScalar(const float *im1, const float *offset, float *res, int tile_len, int sz);

  void cuda_c_addHostScalar(const float *im1, float val, float *res, int tile_len, int sz);

  void cuda_c_addImages(const float *im1, const float *im2, float *res, int tile_len, int sz);

  void cuda_c_inplaceSubtractScalar(float *ptr, const float *offset, int tile_len, int sz);

  void cuda_c_inplaceSubtractHostScalar(float *ptr, float val, int tile_len, int sz);

  void cuda_c_inplaceSubtractImages(float *im1, const float *im2, int tile_len, int sz);

  void cuda_c_subtractScalar(const float *im1,
                             const float *offset,
                             float *res,
                             int tile_len,
                             int sz);

  void cuda_c_subtractHostScalar(const float *im1, float val, float *res, int tile_len, int sz);

  void cuda_c_subtractImages(const float *im1, const float *im2, float *res, int tile_len, int sz);

  void cuda_c_inplaceMultiplyScalar(float *ptr, const float *offset, int tile_len, int sz);

  void cuda_c_inplaceMultiplyHostScalar(float *ptr, float val, int tile_len, int sz);

  void cuda_c_inplaceMultiplyImages(float *im1, const float *im2, int tile_len, int sz);

  void cuda_c_multiplyScalar(const float *im1,
                             const float *offset,
                             float *res,
                             int tile_len,
                             int sz);

  void cuda_c_multiplyHostScalar(const float *im1, float val, float *res, int tile_len, int sz);

  void cuda_c_multiplyImages(const float *im1, const float *im2, float *res, int tile_len, int sz);

  void cuda_c_inplaceDivideScalar(float *ptr, const float *offset, int tile_len, int sz);

  void cuda_c_inplaceDivideHostScalar(float *ptr, float val, int tile_len, int sz);

  void cuda_c_inplaceDivideImages(float *im1, const float *im2, int tile_len, int sz);

  void cuda_c_divideScalar(const float *im1, const float *offset, float *res, int tile_len, int sz);

  void cuda_c_divideHostScalar(const float *im1, float val, float *res, int tile_len, int sz);

  void cuda_c_divideImages(const float *im1, const float *im2, float *res, int tile_len, int sz);

  void cuda_c_takeMax(const float *im1, const float *im2, float *res, int tile_len, int sz);

  void cuda_c_abs(float *ptr, int tile_len, int sz);

  void cuda_c_inplaceRectify(float *ptr, int tile_len, int sz);

  void cuda_c_clear(float *ptr, float val, int tile_len, int sz);

  void cuda_c_inplaceClamp(float *ptr, float cmin, float cmax, int tile_len, int sz);

  void cuda_c_inplaceNormalize(float *ptr,
                               const float *omin,
                               const float *omax,
                               float nmin,
                               float nmax,
                               int tile_len,
                               int sz);

  void cuda_c_squared(const float *im, float *res, int tile_len, int sz);

  void cuda_c_sqrt(const float *im, float *res, int tile_len, int sz);

  void cuda_c_quadEnergy(const float *real, const float *imag, float *out, int tile_len, int sz);

  void cuda_c_getMin(const float *src, float *dest, float *buf, int tile_len, int sz);

  void cuda_c_getMax(const float *src, float *dest, float *buf, int tile_len, int sz);

  void cuda_c_getSum(const float *src, float *dest, float *buf, int tile_len, int sz);

  void cuda_c_getAvg(const float *src, float *dest, float *buf, int tile_len, int sz);

  void cuda_c_findMin(const float *src, float *buf, int *loc, int tile_len, int sz);

  void cuda_c_findMax(const float *src, float *buf, int *loc, int tile_len, int sz);

  void cuda_c_inplaceAttenuateBorders(float *im, int borderSize, int tile_len, int w, int h);

cdef extern from "bcCUDA2D.cuh" nogil:

  cudaError_t CudaBC2D(const unsigned char *M,
                       long long m,
                       unsigned char bits_m,
                       unsigned int TPB,
                       int nn,
                       unsigned int *n);

cdef extern from "bcCUDA3D.cuh" nogil:

  cudaError_t CudaBC3D(const unsigned char *M,
                       long long m,
                       unsigned char bits_m,
                       unsigned int TPB,
                       int nn,
                       unsigned int *n);

cdef extern from "bcCUDA4D.cuh" nogil:

  cudaError_t CudaBC4D(const unsigned char *M,
                       long long m,
                       unsigned char bits_m,
                       unsigned int TPB,
                       int nn,
                       unsigned int *n);
