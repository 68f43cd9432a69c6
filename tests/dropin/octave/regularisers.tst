## test_octave.py writes cases.m, which holds what the Python package gives.
%!shared f, volume, guide, cases
%! source('cases.m');

%!test
%! assert(rows(cases) >= 10);
%! for i = 1:rows(cases)
%!   [arguments, expected] = cases{i, :};
%!   assert(recore_denoise(arguments{:}, 'Backend', 'cpu'), expected, 1e-6 * max(expected(:)));
%! end
%!test
%! [u, info] = recore_denoise(single(volume), 'PD', 0.1, 'Slices', true, 'Tolerance', 1e-2);
%! assert(info.stopped, true(1, 3));
%! assert(u(:, :, 2), recore_denoise(single(volume(:, :, 2)), 'pd', 0.1, 'Tolerance', 1e-2), 1e-5);
%!test
%! [at, weights] = recore_patch_select(f, 0.5, 'PatchRadius', 0, 'Neighbours', 1);
%! best = f(sub2ind(size(f), double(at(:, :, 1, 1, 1)) + 1, double(at(:, :, 1, 1, 2)) + 1));
%! assert(double(weights), exp(-(best - f).^2 / 0.25), 1e-5);
%!assert(recore_tv_energy([1 1 9 9], 2, [0 0 10 10]), 36)
%!assert(recore_tv_energy([1 1 9 9], 2), 32)
%!assert(recore_resize([0 4; 0 4], 1, 4), [0 1 2 3])
%!warning <Sigma = 25.5> recore_denoise(uint8(255 * f), 'diff4', 0.8, 'Sigma', 0.1);
%!warning id=recore:smallValues recore_denoise(1e-5 * f, 'rof', 1e-6);
%!error <method must be> recore_denoise(f, 'fgp', 0.1)
%!error <at most 0.05> recore_denoise(f, 'llt', 0.1, 'TimeStep', 1)
%!error <at most 0.0172> recore_denoise(volume, 'diff4', 0.8, 'Sigma', 0.1, 'TimeStep', 0.02)
%!error <pass Iterations> recore_denoise(f, 'ndf', 0.1, 'Sigma', 1e-7)
%!error <at least 12 in 3D> recore_denoise(volume, 'tgv', 0.1, 'Lipschitz', 8)
%!error <needs a Sigma> recore_denoise(f, 'ndf', 2, 'Penalty', 'tukey')
%!error <Penalty must be> recore_denoise(f, 'ndf', 2, 'Penalty', 3)
%!error <no option 'Sigma'> recore_denoise(f, 'sb', 0.1, 'Sigma', 1)
%!error <image's size> recore_denoise(f, 'dtv', 0.1, 'Reference', f')
%!error <negative> recore_denoise(f, 'rof', 0.1, 'Weights', -f)
%!error <of this size> recore_denoise(f, 'nltv', 0.1, 'Indices', uint16(f), 'Weights', f)
%!error <overflow> recore_denoise([f; -3.4e38 * f(1, :)], 'sb', 0.1)
%!error <not finite> recore_denoise(f, 'dtv', 0.1, 'Reference', f / 0)
