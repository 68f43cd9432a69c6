function varargout = recore_denoise(varargin)
%RECORE_DENOISE Denoise an image or a volume by one of the other regularisers.
%   U = RECORE_DENOISE(F, METHOD, LAMBDA) and [U, INFO] = RECORE_DENOISE(...) follow
%   the rules of RECORE_TV_DENOISE. LAMBDA is in the units of F, unless said below:
%   start near the noise's standard deviation.
%
%   METHOD, with its default 'Iterations' and its own options:
%     'pd'     TV by the primal-dual method (Chambolle and Pock, 2011). 100.
%              'Anisotropic', 'Nonnegative', 'Lipschitz' (12).
%     'sb'     TV by split Bregman (Goldstein and Osher, 2009). 50. 'Anisotropic'.
%     'rof'    TV by explicit steps (Rudin, Osher and Fatemi, 1992). 3 / TimeStep.
%              'TimeStep' (0.01), 'Weights' (of F's size; they multiply LAMBDA).
%     'tgv'    Total generalised variation (Bredies, Kunisch and Pock, 2010). 300.
%              'SecondLambda' (2 * LAMBDA), 'Lipschitz' (12).
%     'llt'    TV with a second-order term (Lysaker, Lundervold and Tai, 2003).
%              3 / TimeStep. 'SecondLambda' (LAMBDA / 3), 'TimeStep' (0.005).
%     'ndf'    Nonlinear diffusion (Perona and Malik, 1990). 4 / TimeStep.
%              'TimeStep' (0.04 or less), 'Sigma' (a difference that counts as an
%              edge, LAMBDA / 2), 'Penalty' ('huber' or 'truncated-huber'). With
%              'perona-malik', 'tukey' or 'truncated-linear', Sigma is required
%              and LAMBDA has no unit: start near 2.
%     'diff4'  Fourth-order diffusion (Hajiaboli, 2011). 2 / TimeStep. LAMBDA has
%              no unit: start near 0.8. 'Sigma' (required: a gradient that counts
%              as an edge), 'TimeStep' (0.01 or less).
%     'dtv'    Directional TV (Ehrhardt and Betcke, 2016). 100. 'Reference'
%              (required: a cleaner image of F's size), 'Eta' (a gradient that
%              counts as an edge there, LAMBDA), 'Anisotropic', 'Nonnegative'.
%     'nltv'   Non-local TV (Elmoataz, Lezoray and Bougleux, 2008), on the CPU. 3.
%              'Indices' and 'Weights' (required) from RECORE_PATCH_SELECT.
%     'tnv'    Total nuclear variation (Duran and others, 2016), on the CPU. 200.
%              F(:, :, k) are channels that share their edges.
%
%   All take 'Iterations', 'Tolerance' (but 'nltv'), 'Slices' (but 'tnv'),
%   'Backend' and 'Device'. A TimeStep or Lipschitz that is not stable is refused.

error('recore:notBuilt', 'Run recore_build, and put the folder that it builds in first on the path.');
end
