function recore_build(folder)
%RECORE_BUILD Build recore's mex functions, in MATLAB or Octave.
%   RECORE_BUILD builds them beside their sources.
%   RECORE_BUILD(FOLDER) puts them and their help in FOLDER, for you to ADDPATH.
%
%   They load the librecore that this file came with, so build them again if
%   that moves.

here = fileparts(mfilename('fullpath'));
if nargin < 1
    folder = here;
end
if ~exist(folder, 'dir')
    mkdir(folder);
end
[include, lib] = find_recore(here);

for source = dir(fullfile(here, 'recore_*.c'))'
    [~, name] = fileparts(source.name);
    compile(fullfile(here, source.name), fullfile(folder, name), include, lib);
    help_text = fileread(fullfile(here, [name '.m']));
    write_if_changed(fullfile(folder, [name '.m']), help_text);
end
rehash;
end

function [include, lib] = find_recore(here)
% This file is in PREFIX/share/recore/matlab, or in a checkout's bindings/matlab.
checkout = fileparts(fileparts(here));
if exist(fullfile(checkout, 'Cargo.toml'), 'file')
    include = fullfile(checkout, 'include');
    lib = fullfile(checkout, 'target', 'release');
else
    include = fullfile(fileparts(checkout), 'include');
    lib = fullfile(fileparts(checkout), 'lib');
end
if ~exist(fullfile(lib, 'librecore.so'), 'file')
    error('recore:notBuilt', 'There is no librecore.so in %s: run make.', lib);
end
end

function compile(source, target, include, lib)
flags = {['-I' include], ['-L' lib], '-lrecore'};
rpath = ['-Wl,-rpath,' lib];
if exist('OCTAVE_VERSION', 'builtin')
    [output, status] = mkoctfile('--mex', '-o', target, source, flags{:}, rpath);
    if status ~= 0
        error('recore:notBuilt', 'mkoctfile failed on %s. %s', source, output);
    end
else
    [folder, name] = fileparts(target);
    mex('-largeArrayDims', '-outdir', folder, '-output', name, source, flags{:}, ...
        'CFLAGS=$CFLAGS -std=gnu99', ['LDFLAGS=$LDFLAGS ' rpath]);
end
end

function write_if_changed(path, text)
if ~exist(path, 'file') || ~strcmp(fileread(path), text)
    file = fopen(path, 'w');
    fwrite(file, text);
    fclose(file);
end
end
