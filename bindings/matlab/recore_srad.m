function varargout = recore_srad(varargin)
%RECORE_SRAD Speckle-reducing anisotropic diffusion.
%   J = RECORE_SRAD(I) removes speckle from a 2D image, whose pixels must be
%   finite and not negative. The work is in single precision. J is double if I
%   is, and otherwise single. Integers are not rescaled. For an indexed image,
%   pass IND2GRAY(X, MAP), and not X.
%
%   [J, BACKEND] = RECORE_SRAD(...) also says what ran: 'cpu' or 'cuda'.
%
%   Options, as name-value pairs:
%     'Iterations'   Default: 100.
%     'Lambda'       The time step, from 0 to 1. Default: 0.5.
%     'Rows'         [first last] of the region in which speckle is measured.
%     'Columns'      The same for its columns. Default: the whole image, which
%                    blurs edges and so warns.
%     'AutoRegion'   True finds an even region, and ignores black surroundings.
%     'Looks'        A radar intensity's number of looks, instead of a region.
%     'Mask'         True for the pixels to filter. The others may hold anything,
%                    and come back as they are.
%     'Decibels'     True if I and J are 10 * log10(intensity).
%     'LogScale'     Filter exp(I / LogScale), and map back. Default: 0, for none.
%     'Backend'      'auto' (the default), 'cpu' or 'cuda'.
%     'Device'       A GPU's number, counted from 0. Default: the current one.

error('recore:notBuilt', 'Run recore_build, and put the folder that it builds in first on the path.');
end
