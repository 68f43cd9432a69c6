function varargout = recore_patch_select(varargin)
%RECORE_PATCH_SELECT For each pixel, those nearby whose patches are most like its own.
%   [INDICES, WEIGHTS] = RECORE_PATCH_SELECT(F, H) serve RECORE_DENOISE's 'nltv'.
%   WEIGHTS(i, j, k, n) is exp(-distance / H^2) for the n-th best neighbour of
%   F(i, j, k). Start with an H near 4 times the noise's standard deviation.
%   INDICES(i, j, k, n, :) is where it lies, as uint16 counted from 0.
%
%   Options, as name-value pairs:
%     'Neighbours'    How many each pixel gets. Default: 15.
%     'SearchRadius'  How far one may lie. Default: 7, and 3 in a volume.
%     'PatchRadius'   How far a patch reaches. Default: 2, and 1 in a volume.
%     'Backend'       'auto' (the default), 'cpu' or 'cuda'.
%     'Device'        A GPU's number, counted from 0. Default: the current one.

error('recore:notBuilt', 'Run recore_build, and put the folder that it builds in first on the path.');
end
