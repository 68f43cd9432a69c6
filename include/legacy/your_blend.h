// Generated from src/ffi by `make headers`. Apache-2.0.

#ifndef RECORE_YOUR_BLEND_H
#define RECORE_YOUR_BLEND_H

#endif  /* RECORE_YOUR_BLEND_H */
