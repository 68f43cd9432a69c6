function varargout = recore_resize(varargin)
%RECORE_RESIZE Resize an image by bilinear interpolation, without smoothing it first.
%   U = RECORE_RESIZE(F, ROWS, COLUMNS). Along each axis, new pixel i lies at
%   i * (side - 1) / new side, counted from 0. So the image is stretched a little.

error('recore:notBuilt', 'Run recore_build, and put the folder that it builds in first on the path.');
end
