# Declares the functions itself, with no header, as CCPi's module does.

cdef extern int TV_FGP_GPU_main(float *Input, float *Output, float *infovector, float lambdaPar,
                                int iter, float epsil, int methodTV, int nonneg,
                                int N, int M, int Z)
cdef extern int old_generation()


def fgp(float[:, :, ::1] image, float[:, :, ::1] output, float weight, int iterations):
    cdef float info[2]
    status = TV_FGP_GPU_main(&image[0, 0, 0], &output[0, 0, 0], info, weight, iterations, 0, 0, 0,
                             image.shape[2], image.shape[1], image.shape[0])
    return status, info[0]


def generation():
    return old_generation()
