// Generated from src/ffi by `make headers`. Apache-2.0.

#ifndef RECORE_YOUR_BLEND_H
#define RECORE_YOUR_BLEND_H


#include <stddef.h>

// CUDA's pixel of four bytes: red, green, blue and alpha. Its headers, or the caller, define it.
typedef struct uchar4 uchar4;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Blends the pixels of `source` that are not pure white into `dest`, by 800 Jacobi steps.
// All three images have `rows` by `cols` pixels, and `output` may be `dest`.
// A failure prints a line on stderr, and sets `recore_last_error`.
void your_blend(const struct uchar4 *source,
                size_t rows,
                size_t cols,
                const struct uchar4 *dest,
                struct uchar4 *output);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* RECORE_YOUR_BLEND_H */
