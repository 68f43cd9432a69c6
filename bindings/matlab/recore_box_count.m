function varargout = recore_box_count(varargin)
%RECORE_BOX_COUNT Count the occupied boxes of a 2D, 3D or 4D grid.
%   [COUNTS, SIDES] = RECORE_BOX_COUNT(GRID) gives, for SIDES = 1, 2, 4, ... until
%   one box covers GRID, the number of boxes that hold an element other than 0.
%   Boxes start at GRID(1), and a partial box at a far edge counts. Threshold a
%   grey picture first, and invert one that is black on white: I < 128 does both.
%
%   Options, as name-value pairs:
%     'Sides'        Any box sides, instead of the powers of two.
%     'Offsets'      Lay the boxes at so many offsets along each dimension, and
%                    keep the least count of each side. Default: 1.
%     'Outline'      True counts only the outline or surface.
%     'Crop'         True starts the boxes at the object's bounding box.
%     'Channels'     True takes the third dimension as RGB or RGBA.
%     'Backend'      'auto' (the default), 'cpu' or 'cuda'.
%     'Device'       A GPU's number, counted from 0. Default: the current one.

error('recore:notBuilt', 'Run recore_build, and put the folder that it builds in first on the path.');
end
