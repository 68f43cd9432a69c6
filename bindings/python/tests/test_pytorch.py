"""What PyTorch tracks besides a tensor's values is kept right, or the call is refused by name."""

from functools import partial

import pytest

import recore
from helpers import assert_close, assert_same
from recore import _kinds

torch = pytest.importorskip("torch")

JOBS = {
    "tv": lambda image, **more: recore.tv_denoise(image, 9, max_num_iter=8, **more),
    "srad": lambda image, **more: recore.srad(image, 4, **more),
    "blend": lambda image, **more: recore.poisson_blend(image.flip(0), image, **more),
    "box": lambda image, **more: recore.box_count(image, **more).counts,
}
each_job = pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)


@pytest.fixture
def image(torch_package, rng):
    return torch_package.put(rng.integers(1, 200, (12, 14)).astype("float32"))


def loss_that_saves(tensor):
    return (torch.ones_like(tensor, dtype=torch.float32, requires_grad=True) * tensor).sum()


def assert_backward_fails(loss):
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@each_job
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_writing_to_out_is_a_change_in_place(job, mode, image):
    out = torch.zeros_like(job(image))
    loss = loss_that_saves(out)
    with mode():
        job(image, out=out)
    assert_backward_fails(loss)


def test_so_is_writing_to_a_view_a_colour_picture_or_a_state(image):
    stack, picture, state = (
        image.repeat(2, 1, 1),
        image.byte()[..., None].repeat(1, 1, 3),
        recore.TVState(resume=True),
    )
    JOBS["tv"](image, state=state)
    losses = [loss_that_saves(tensor) for tensor in (stack, picture, state.dual, state.lead)]
    JOBS["tv"](stack[1], out=stack[1], state=state)
    JOBS["blend"](picture, out=picture)
    for loss in losses:
        assert_backward_fails(loss)


def test_what_is_not_written_keeps_its_version(image):
    out = torch.zeros_like(image)
    for job in JOBS.values():
        job(image)
    with pytest.raises(ValueError, match="weight is -1"):
        recore.tv_denoise(image, -1, out=out)
    assert (image._version, out._version) == (0, 0)


@each_job
def test_tensors_from_inference_mode(job, image):
    expected = job(image)
    with torch.inference_mode():
        given, dense = image.clone(), torch.zeros_like(expected)
        strided = torch.zeros_like(expected).repeat_interleave(2, -1)[..., ::2]
    for out in dense, strided:
        assert torch.equal(job(given, out=out), expected)


@each_job
@pytest.mark.filterwarnings("ignore:.*(jit|TorchScript)")
def test_a_trace_is_refused(job, image):
    with pytest.raises(TypeError, match="torch.jit.trace cannot record recore"):
        torch.jit.trace(job, image)


def test_other_tracers_and_transforms_are_refused(image):
    from torch.fx.experimental.proxy_tensor import make_fx

    def job(tensor):
        return JOBS["tv"](tensor)

    for attempt, message in [
        (lambda: make_fx(job)(image), "make_fx cannot record"),
        (lambda: make_fx(job, tracing_mode="fake")(image), "FakeTensor"),
        (lambda: torch.fx.symbolic_trace(job), "torch.fx.wrap"),
        (lambda: torch.func.vmap(job)(image), "batch_axis in place of vmap"),
        (lambda: torch.func.jvp(job, (image,), (image,)), "transform of torch.func"),
    ]:
        with pytest.raises(TypeError, match=message):
            attempt()


@each_job
def test_a_tangent_is_refused(job, image):
    forward_ad, expected = torch.autograd.forward_ad, job(image)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(image, torch.ones_like(image))
        with pytest.raises(ValueError, match="forward-mode tangent"):
            job(dual)
        assert torch.equal(job(dual.detach()), expected)


def test_torch_compile_calls_recore_each_time(torch_package, image):
    def model(tensor):
        return JOBS["tv"](tensor * 2) + 1

    compiled = torch.compile(model, backend="aot_eager")
    for given in image, image.flip(0) / 3:
        assert_same(torch_package.get(compiled(given)), torch_package.get(model(given)))


def test_a_parameter_is_a_plain_tensor(torch_package, image):
    parameter = torch.nn.Parameter(image.clone())
    with torch.no_grad():
        JOBS["tv"](parameter, out=parameter)
    assert_close(parameter.detach().cpu().numpy(), torch_package.get(JOBS["tv"](image)))


@pytest.mark.filterwarnings("ignore:.*(nested|quantiz)")
def test_tensors_that_are_not_plain_arrays_are_refused():
    for tensor, message in [
        (torch.nested.nested_tensor([torch.ones(2), torch.ones(3)]), "unbind"),
        (torch.quantize_per_tensor(torch.ones(3), 0.1, 0, torch.quint8), "dequantize"),
    ]:
        with pytest.raises(TypeError, match=message):
            JOBS["tv"](tensor)


def test_a_captured_stream_is_refused_before_any_work(monkeypatch):
    kind = _kinds._PyTorch(torch.device("cuda", 0))
    monkeypatch.setattr(kind, "_is_capturing", lambda: True)
    monkeypatch.setattr(kind, "stream", lambda: 0)
    monkeypatch.setattr(_kinds, "_pytorch_kind", lambda device: kind)
    jobs = [
        JOBS["srad"],
        JOBS["blend"],
        JOBS["box"],
        recore.fractal_dimension,
        recore.fit_box_counts,
    ]
    for setting in "tol", "return_info", "check_finite":
        jobs.append(partial(JOBS["tv"], **{setting: True}))
    for job in jobs:
        with pytest.raises(ValueError, match="the stream is being captured"):
            job(torch.ones(4, 4))


def test_rocm_is_refused(monkeypatch):
    monkeypatch.setattr(torch.version, "hip", "6.2")
    with pytest.raises(TypeError, match="on ROCm"):
        _kinds._PyTorch(torch.device("cuda", 0))
    assert not _kinds._PyTorch(torch.device("cpu")).on_device
