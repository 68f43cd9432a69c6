function varargout = recore_tv_energy(varargin)
%RECORE_TV_ENERGY Twice what RECORE_TV_DENOISE minimises.
%   E = RECORE_TV_ENERGY(U, LAMBDA, F) is 2 * LAMBDA * TV(U) + |U - F|^2.
%   E = RECORE_TV_ENERGY(U, LAMBDA) is the first term alone.

error('recore:notBuilt', 'Run recore_build, and put the folder that it builds in first on the path.');
end
