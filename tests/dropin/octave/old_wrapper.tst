%!test # Non-square arrays, with the module unloaded after each call.
%! rand('seed', 1);
%! for shape = {[37 21], [21 37], [400 310], [13 22 7], [70 50 40]}
%!   f = single(rand(shape{1}));
%!   for penalty = {'iso', 'l1'}
%!     [u, info] = old_mex(f, 0.04, 12, 0, penalty{1});
%!     clear mex old_mex;
%!     assert(isempty(strfind(fileread('/proc/self/maps'), 'old_mex')));
%!     wanted = reference_fgp(f, 0.04, 12, merge(ismatrix(f), 8, 26), strcmp(penalty, 'l1'));
%!     assert(double(u), wanted, 2e-5);
%!     assert(info, single([12; 0]));
%!   end
%! end

%!test # CCPi's defaults, which use the stop rule.
%! [u, info] = old_mex(single(magic(9)(:, 1:6) / 81), 0.04, 400, 1e-6, 'iso');
%! assert(info(1) < 400 && mod(info(1), 5) == 0 && info(2) < 1e-6);
%! assert(double(u), reference_fgp(magic(9)(:, 1:6) / 81, 0.04, info(1) + 1, 8, false), 2e-5);
