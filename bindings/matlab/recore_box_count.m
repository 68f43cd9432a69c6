function varargout = recore_box_count(varargin)
%RECORE_BOX_COUNT Count the occupied boxes of a 2D, 3D or 4D grid.
%   [COUNTS, SIDES] = RECORE_BOX_COUNT(GRID) gives, for SIDES = 1, 2, 4, ... until
%   one box covers GRID, the number of boxes that hold an element other than 0.
%   Boxes start at GRID(1), and a partial box at a far edge counts.
%
%   Options, as name-value pairs:
%     'Backend'      'auto' (the default), 'cpu' or 'cuda'.
%     'Device'       A GPU's number, counted from 0. Default: the current one.

error('recore:notBuilt', 'Run recore_build, and put the folder that it builds in first on the path.');
end
