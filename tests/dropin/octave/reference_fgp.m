function u = reference_fgp(f, lambda, iterations, step_divisor, anisotropic)
  % FGP in plain Octave. The dual field's components lie along the fourth axis.
  f = double(f);
  dual = lead = zeros([size(f, 1:3), 3]);
  t = 1;
  for iteration = 1:iterations
    u = f;
    for axis = 1:3
      % The last plane of a component stays 0, so wrapping round brings in the boundary value.
      u -= lambda * (lead(:, :, :, axis) - shift_by(lead(:, :, :, axis), 1, axis));
    end
    for axis = 1:3
      inside = ones(size(f));
      index = {':', ':', ':'};
      index{axis} = size(f, axis);
      inside(index{:}) = 0;
      lead(:, :, :, axis) += inside .* (u - shift_by(u, -1, axis)) / (step_divisor * lambda);
    end
    previous = dual;
    dual = lead ./ max(1, merge(anisotropic, abs(lead), sqrt(sumsq(lead, 4))));
    next_t = (1 + sqrt(1 + 4 * t^2)) / 2;
    lead = dual + (t - 1) / next_t * (dual - previous);
    t = next_t;
  end
end

function a = shift_by(a, count, axis)
  if size(a, axis) > 1
    a = circshift(a, count, axis);
  end
end
