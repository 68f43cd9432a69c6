// Rodinia's two SRAD kernels, as C functions that do the launch. A program that launches them itself,
// with <<<>>>, includes srad_kernel.cu instead of this header.
//
// Each array holds `rows` rows of `cols` floats, in host, pinned, managed or device memory, and one
// that is written overlaps no other. The work is done where the arrays lie. On device memory alone
// it is queued on the legacy default stream; otherwise it is done when the call returns.
// A failure prints one line on stderr, and sets `recore_last_error()`.
