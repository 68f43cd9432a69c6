# recore.h, which documents all of this. Its fields `lambda` are `lambda_` here.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t
