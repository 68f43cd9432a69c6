// Generated from src/ffi by `make headers`. Apache-2.0.

#ifndef RECORE_CUDA_C_MATHOPS_H
#define RECORE_CUDA_C_MATHOPS_H

// The forty arithmetic functions that the iLab toolkit declares in its wrap_c_cuda.h.
//
// - An image is `sz` floats, and `sz` 0 does nothing. `tile_len` must be positive, and has no effect.
// - A call runs where its pointers lie. On device memory it is queued on the legacy default stream,
//   and does not wait. With any host, pinned or managed pointer, it is done when it returns.
// - A result may overlap the inputs, which are read as they were before the call.
// - A failure prints a line on stderr, and sets `recore_last_status`.

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// `ptr[i] += *offset`
void cuda_c_inplaceAddScalar(float *ptr, const float *offset, int tile_len, int sz);

// `ptr[i] += val`
void cuda_c_inplaceAddHostScalar(float *ptr, float val, int tile_len, int sz);

// `im1[i] += im2[i]`
void cuda_c_inplaceAddImages(float *im1, const float *im2, int tile_len, int sz);

// `res[i] = im1[i] + *offset`
void cuda_c_addScalar(const float *im1, const float *offset, float *res, int tile_len, int sz);

// `res[i] = im1[i] + val`
void cuda_c_addHostScalar(const float *im1, float val, float *res, int tile_len, int sz);

// `res[i] = im1[i] + im2[i]`
void cuda_c_addImages(const float *im1, const float *im2, float *res, int tile_len, int sz);

// `ptr[i] -= *offset`
void cuda_c_inplaceSubtractScalar(float *ptr, const float *offset, int tile_len, int sz);

// `ptr[i] -= val`
void cuda_c_inplaceSubtractHostScalar(float *ptr, float val, int tile_len, int sz);

// `im1[i] -= im2[i]`
void cuda_c_inplaceSubtractImages(float *im1, const float *im2, int tile_len, int sz);

// `res[i] = im1[i] - *offset`
void cuda_c_subtractScalar(const float *im1, const float *offset, float *res, int tile_len, int sz);

// `res[i] = im1[i] - val`
void cuda_c_subtractHostScalar(const float *im1, float val, float *res, int tile_len, int sz);

// `res[i] = im1[i] - im2[i]`
void cuda_c_subtractImages(const float *im1, const float *im2, float *res, int tile_len, int sz);

// `ptr[i] *= *offset`
void cuda_c_inplaceMultiplyScalar(float *ptr, const float *offset, int tile_len, int sz);

// `ptr[i] *= val`
void cuda_c_inplaceMultiplyHostScalar(float *ptr, float val, int tile_len, int sz);

// `im1[i] *= im2[i]`
void cuda_c_inplaceMultiplyImages(float *im1, const float *im2, int tile_len, int sz);

// `res[i] = im1[i] * *offset`
void cuda_c_multiplyScalar(const float *im1, const float *offset, float *res, int tile_len, int sz);

// `res[i] = im1[i] * val`
void cuda_c_multiplyHostScalar(const float *im1, float val, float *res, int tile_len, int sz);

// `res[i] = im1[i] * im2[i]`
void cuda_c_multiplyImages(const float *im1, const float *im2, float *res, int tile_len, int sz);

// `ptr[i] /= *offset`
void cuda_c_inplaceDivideScalar(float *ptr, const float *offset, int tile_len, int sz);

// `ptr[i] /= val`
void cuda_c_inplaceDivideHostScalar(float *ptr, float val, int tile_len, int sz);

// `im1[i] /= im2[i]`
void cuda_c_inplaceDivideImages(float *im1, const float *im2, int tile_len, int sz);

// `res[i] = im1[i] / *offset`
void cuda_c_divideScalar(const float *im1, const float *offset, float *res, int tile_len, int sz);

// `res[i] = im1[i] / val`
void cuda_c_divideHostScalar(const float *im1, float val, float *res, int tile_len, int sz);

// `res[i] = im1[i] / im2[i]`
void cuda_c_divideImages(const float *im1, const float *im2, float *res, int tile_len, int sz);

// `res[i] = im1[i] > im2[i] ? im1[i] : im2[i]`
void cuda_c_takeMax(const float *im1, const float *im2, float *res, int tile_len, int sz);

// `ptr[i] = fabsf(ptr[i])`
void cuda_c_abs(float *ptr, int tile_len, int sz);

// `ptr[i] = ptr[i] < 0 ? 0 : ptr[i]`
void cuda_c_inplaceRectify(float *ptr, int tile_len, int sz);

// `ptr[i] = val`
void cuda_c_clear(float *ptr, float val, int tile_len, int sz);

// `ptr[i] = ptr[i] < cmin ? cmin : ptr[i] > cmax ? cmax : ptr[i]`
void cuda_c_inplaceClamp(float *ptr, float cmin, float cmax, int tile_len, int sz);

// Maps `*omin` to `nmin` and `*omax` to `nmax`, linearly. If those two are equal, all becomes `nmin`.
void cuda_c_inplaceNormalize(float *ptr,
                             const float *omin,
                             const float *omax,
                             float nmin,
                             float nmax,
                             int tile_len,
                             int sz);

// `res[i] = im[i] * im[i]`
void cuda_c_squared(const float *im, float *res, int tile_len, int sz);

// `res[i] = sqrtf(im[i])`
void cuda_c_sqrt(const float *im, float *res, int tile_len, int sz);

// `out[i] = sqrtf(real[i] * real[i] + imag[i] * imag[i])`
void cuda_c_quadEnergy(const float *real, const float *imag, float *out, int tile_len, int sz);

// Sets `dest[0]` to the least value. NaN is skipped, unless all are NaN. `buf` is not used.
void cuda_c_getMin(const float *src, float *dest, float *buf, int tile_len, int sz);

// Sets `dest[0]` to the greatest value. NaN is skipped, unless all are NaN. `buf` is not used.
void cuda_c_getMax(const float *src, float *dest, float *buf, int tile_len, int sz);

// Sets `dest[0]` to the sum, which is the same from run to run. `buf` is not used.
void cuda_c_getSum(const float *src, float *dest, float *buf, int tile_len, int sz);

// Sets `dest[0]` to the mean, which is the same from run to run. `buf` is not used.
void cuda_c_getAvg(const float *src, float *dest, float *buf, int tile_len, int sz);

// Sets `buf[0]` to what `cuda_c_getMin` gives, and `loc[0]` to the lowest index that holds it.
void cuda_c_findMin(const float *src, float *buf, int *loc, int tile_len, int sz);

// Sets `buf[0]` to what `cuda_c_getMax` gives, and `loc[0]` to the lowest index that holds it.
void cuda_c_findMax(const float *src, float *buf, int *loc, int tile_len, int sz);

// Fades the edges of a `w` x `h` image. Along each axis, a pixel `i` away from the nearer edge is
// scaled by `(i + 1) / (borderSize + 1)` if `i < borderSize`.
void cuda_c_inplaceAttenuateBorders(float *im, int borderSize, int tile_len, int w, int h);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* RECORE_CUDA_C_MATHOPS_H */
