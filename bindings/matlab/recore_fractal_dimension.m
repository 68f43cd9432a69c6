function varargout = recore_fractal_dimension(varargin)
%RECORE_FRACTAL_DIMENSION The box-counting dimension of a 2D, 3D or 4D grid.
%   D = RECORE_FRACTAL_DIMENSION(GRID) is the slope of log(COUNTS) against
%   log(1 ./ SIDES), for the counts and sides of RECORE_BOX_COUNT. By default it
%   measures the object in its bounding box, with sides up to an eighth of the
%   shortest extent, so D is the same wherever the object lies.
%
%   [D, FIT] = RECORE_FRACTAL_DIMENSION(...) also gives a struct with the fields
%   intercept, rSquared, standardError, minSide and maxSide.
%
%   Options, as name-value pairs:
%     'MinSide'      The smallest box side to fit. Default: 1.
%     'MaxSide'      The largest. Without 'Crop', the default leaves out the last
%                    three sides.
%     'Crop'         Default: true, unless 'MinSide' or 'MaxSide' is given.
%     'Sides', 'Offsets', 'Outline', 'Channels'   As for RECORE_BOX_COUNT.
%     'Backend'      'auto' (the default), 'cpu' or 'cuda'.
%     'Device'       A GPU's number, counted from 0. Default: the current one.

error('recore:notBuilt', 'Run recore_build, and put the folder that it builds in first on the path.');
end
