// The forty arithmetic functions that the iLab toolkit declares in its wrap_c_cuda.h.
//
// - An image is `sz` floats, and `sz` 0 does nothing. `tile_len` must be positive, and has no effect.
// - A call runs where its pointers lie. On device memory it is queued on the legacy default stream,
//   and does not wait. With any host, pinned or managed pointer, it is done when it returns.
// - A result may overlap the inputs, which are read as they were before the call.
// - A failure prints a line on stderr, and sets `recore_last_status`.
