import json
import warnings

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import wick
from wick._tracing import operations


class Learning(nn.Module):
    """f(x, a), where a is a parameter."""

    def __init__(self, start, f):
        super().__init__()
        self.a = nn.Parameter(torch.as_tensor(start))
        self.f = f

    def forward(self, x):
        return self.f(x, self.a)


def by_masks(x):
    y = torch.empty_like(x)
    y[x > 0] = x[x > 0] ** 2
    y[x <= 0] = torch.sin(x[x <= 0])
    y[y > 4] = 4
    return y


def through_a_view(x):
    y = x.clone()
    y.view(-1).mul_(3).add_(x.flatten().tanh(), alpha=2)
    return y


def without_gradient(x):
    with torch.no_grad():
        gate = x.sigmoid()
    return x * gate


def logs_its_mean(x):
    x.mean()
    return x.relu()


UNARY = "abs asinh atan ceil cos cosh erf erfc exp exp2 expm1 floor frac neg round sgn sigmoid sign"
LAYERS = "CELU ELU GELU Hardshrink Hardsigmoid Hardswish Hardtanh LeakyReLU LogSigmoid Mish ReLU6"
FUNCTIONS = [
    *(getattr(torch, name) for name in [*UNARY.split(), "sin", "sinc", "sinh", "tanh", "trunc"]),
    *(getattr(nn, name)() for name in [*LAYERS.split(), "SELU", "SiLU", "Softshrink", "Softsign"]),
    nn.Sequential(nn.GELU("tanh"), nn.Softplus(2, 5), nn.Threshold(1, -2, inplace=True)),
    lambda x: sum(f(x.tanh() / 2) for f in (torch.acos, torch.asin, torch.atanh, torch.tan)),
    lambda x: sum(f(2 + x * x) for f in (torch.log, torch.log2, torch.log10, torch.log1p)),
    lambda x: sum(f(2 + x * x) for f in (torch.sqrt, torch.rsqrt, torch.acosh, torch.reciprocal)),
    lambda x: torch.rsub(x, 2, alpha=3) * torch.sub(x, x.cos(), alpha=2) - 2 ** (x / 9),
    lambda x: x.addcmul(x, x.sin(), value=2) + x.addcdiv(x, 2 + x.sin()) + x.lerp(x.cos(), 0.25),
    lambda x: x.hypot(x + 1) + x.logaddexp(-2 * x) + x.xlogy(1 + x * x) + x.cos().copysign(x),
    lambda x: (x / 9).sigmoid().logit() + x.logit(0.25) + x.round(decimals=1),
    lambda x: x % 2 + x.fmod(2) + x.div(2, rounding_mode="trunc") + x.detach() // 2 + x.int(),
    lambda x: x.maximum(x.sin()) * x.minimum(x.cos()) + x.clamp(max=1) * x.clamp(min=-1),
    lambda x: x.clamp(-1, float("inf")) + x.clamp_min(1) * x.clamp_max(2),
    lambda x: x * ((x > 1) | (x <= -2)) + x.masked_fill(~((x < 2) & (x >= -1)), 3),
    lambda x: x * ((x > 0) ^ (x > 2)) + (x == 1) + 2 * (x != 2) + x.logical_not() + x.bool(),
    lambda x: torch.where((x > 0).logical_and(x < 2).logical_or(x < -2), x, 0.5),
    lambda x: x * x.detach().heaviside(x.new_ones(())) + torch.full_like(x, 2),
    lambda x: torch.stack([x, x.sin(), x.cos()]).amax(0) + torch.stack([x, -2 * x]).min(0)[0],
    lambda x: torch.stack([x, x.sin()], -1).cumprod(-1).mean(-1) + torch.stack([x, x]).prod(0),
    lambda x: x.float().transpose(0, 1).contiguous().sin().transpose(0, 1).type_as(x),
    by_masks,
    through_a_view,
    without_gradient,
    logs_its_mean,
    Learning([0.5, -1.0], lambda x, a: torch.stack([x, x.tanh()], -1) @ a.softmax(0)),
    Learning([0.5, -1.0], lambda x, a: torch.einsum("k...,k", torch.stack([x, x * x]), a)),
]


@pytest.mark.parametrize("f", FUNCTIONS)
def test_the_kernels_give_pytorchs_values_also_at_ties(f):
    at = [i / 2 for i in range(-8, 8)]
    rows = json.loads(wick.run("formula", wick.formula(f), at=at, json=True))
    wanted = f(torch.tensor(at).view(4, 4)).flatten().tolist()
    assert [row["value"] for row in rows] == pytest.approx(wanted, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize(
    ("f", "text"),
    [
        (nn.LeakyReLU(0.2, inplace=True), "lrelu(x, 0.2)"),
        (nn.PReLU, "prelu(x, weight) where weight=0.25"),
        (nn.PReLU(5, 0.1), "prelu(x, weight) where weight=0.1 per channel"),
        (nn.PReLU(5, 0.1).requires_grad_(False), "prelu(x, 0.1)"),
        (nn.Sequential(nn.Tanh(), nn.PReLU()), "prelu(tanh(x), p1_weight) where p1_weight=0.25"),
        (Learning([2.0, 3.0, 4.0], lambda x, a: a[2] * x + a[0]), "a_2*x + a_0 where a_0=2, a_2=4"),
        (Learning(torch.ones(7), lambda x, a: x * a), "x*a where a=1 per channel"),
        (Learning(torch.ones(7, 1), lambda x, a: x * a), "x*a where a=1 per channel"),
        (
            Learning(
                [[1.0] * 3, [2.0] * 3], lambda x, a: x * a[0].view(3, 1, 1) + a[1, :, None, None]
            ),
            "x*a_0 + a_1 where a_0=1 per channel, a_1=2 per channel",
        ),
        (
            Learning(1.0, lambda x, a: x * a if a > 0 else x.sin() * a),
            "if(a > 0, x*a, sin(x)*a) where a=1",
        ),
        (
            Learning(1.0, lambda x, a: x * a if a > 0 else x + a if a <= 0 else None),
            "if(a > 0, x*a, x + a) where a=1",
        ),
        (lambda x: x + (x.round() - x).detach(), "x + detach(round(x) - x)"),
        (lambda x: (t := x.exp()) / (t + 2), "t1/(t1 + 2) where t1=exp(x)"),
        (lambda x: (x > 0).float(), "if(x > 0, 1, 0)"),
        (
            Learning(torch.ones(256), lambda x, a: x.float() * (a * x).float().sin()),
            "x*sin(a*x) where a=1 per channel",
        ),
        ("mine = silu", "x*sigmoid(x)"),
    ],
)
def test_parameters_and_constants(f, text):
    assert wick.formula(f) == text


class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, factor=2):
        ctx.save_for_backward(x)
        ctx.factor = factor
        return x * x

    @staticmethod
    def backward(ctx, dy):
        return ctx.factor * ctx.saved_tensors[0] * dy, None


class Counting(nn.Module):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return x * self.calls


class Moody(nn.Module):
    def forward(self, x):
        return x if self.training else x.relu()


def with_backward(change):
    def f(x):
        y = x.relu()
        y.register_hook(change)
        return y

    return f


OUTSIDE = nn.PReLU()


@pytest.mark.parametrize(
    ("f", "why"),
    [
        (nn.Softmax(1), "not elementwise, since softmax"),
        (lambda x: x - x.mean(), "not elementwise, since mean"),
        (nn.Conv2d(3, 3, 1), "not elementwise, since convolution"),
        (nn.LayerNorm(5), "layer_norm"),
        (nn.GLU(), "glu"),
        (lambda x: x * x.flip(0), "not elementwise, since mul"),
        (lambda x: x.flip(0), "moves elements"),
        (lambda x: torch.cat([x, -x], 1), "turns the shape"),
        (lambda x: x if x.max() > 1e9 else -x, "since max"),
        (lambda x: x * x.flatten()[0].item(), "takes a number out of its input"),
        (lambda x: x + torch.arange(x.size(-1)), "according to its place"),
        (lambda x: x / x.size(1), "its value at"),
        (lambda x: torch.from_numpy(x.detach().numpy() * 2), "according to its place"),
        (torch.lgamma, "nothing like lgamma"),
        (nn.RReLU().eval(), "rrelu.* is random"),
        (nn.Dropout(), "bernoulli is random"),
        (Counting, "its value at"),
        (Moody, "in evaluation mode its value"),
        (lambda x: Square.apply(x, 2.001), "its gradient at .* backward"),
        (with_backward(torch.relu), "its gradient at"),
        (with_backward(lambda dy: dy.clamp(-100, 100)), "its gradient at"),
        (Learning(1.0, lambda x, a: x * a * a.data.clamp_(0, 9)), "changes a parameter"),
        (Learning(1.0, lambda x, a: x * Square.apply(a, 1)), "its gradient for a"),
        (Learning(1.0, lambda x, a: x * a + a.item()), "once the parameters have moved"),
        (Learning([1.0, 2.0, 3.0], lambda x, a: x * a), "a starts at another value in each"),
        (Learning(torch.ones(3), lambda x, a: x * a + a[0]), "neither shared"),
        (lambda x: OUTSIDE(x), "not one of its parameters"),
        (nn.Threshold, "Give an instance"),
        (lambda x, y: x * y, "raises TypeError"),
        (lambda x: (x, x), "returns a tuple"),
        (3, "not a function"),
    ],
)
def test_refusals_say_why(f, why):
    with pytest.raises(ValueError, match=why):
        wick.formula(f)


def test_a_backward_that_is_the_derivative_is_accepted():
    assert wick.formula(lambda x: Square.apply(x, 2)) == "x*x"


def test_the_check_finds_a_wrong_row(monkeypatch):
    monkeypatch.setitem(operations.ELEMENTWISE, "gelu", "gelu_tanh({self})")
    with pytest.raises(ValueError, match="its value at"):
        wick.formula(F.gelu)


def test_a_parameter_without_a_gradient_is_a_constant():
    with pytest.warns(UserWarning, match="gives a no gradient"):
        assert wick.formula(Learning(0.5, lambda x, a: x * (x > a))) == "x*if(0.5 < x, 1, 0)"


@pytest.mark.parametrize("name", ["x", "e", "sin", "t1", "where", "lambda", "α", "_a", "Beta"])
def test_a_parameter_may_have_any_name(name):
    class Named(nn.Module):
        def forward(self, x):
            return (t := x.sin()) * t * getattr(self, name)

    module = Named()
    module.register_parameter(name, nn.Parameter(torch.tensor(2.0)))
    assert "=2, " in wick.formula(module)


def test_the_module_and_the_random_numbers_are_left_alone():
    module = nn.PReLU().half().eval()
    state = torch.get_rng_state()
    with torch.inference_mode():
        assert wick.formula(module) == "prelu(x, weight) where weight=0.25"
    assert (module.weight.dtype, module.weight.grad, module.training) == (torch.half, None, False)
    assert module.weight.item() == 0.25
    assert torch.equal(state, torch.get_rng_state())


def test_torchscript():
    with warnings.catch_warnings(action="ignore"):
        scripted = torch.jit.script(nn.Sequential(nn.PReLU(), nn.Tanh()))
    assert wick.formula(scripted) == "tanh(prelu(x, p0_weight)) where p0_weight=0.25"
