import numpy as np
import plain
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from morphogen.nets import mevgan, progan, tganv2
from morphogen.nets.normalisation import BatchNorm
from morphogen.nets.rewrites import video_conv
from morphogen.nets.trunk import Trunk
from morphogen.synthesis.losses import squared_slopes
from morphogen.synthesis.tganv2 import draw_kept
from morphogen.training.frames import oriented, shifted, sparse_positions
from morphogen.training.optimizers import orthogonalised
from morphogen.weights import RESNET, network


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def count(net):
    return sum(parameter.numel() for parameter in net.parameters())


def assert_same(ours, theirs, inputs):
    """In value and in every gradient."""
    ours, theirs = (torch.cat([x.flatten() for x in part]).double() for part in (ours, theirs))
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)
    weights, inputs = torch.randn_like(ours), list(inputs)
    a, b = (
        torch.autograd.grad(x @ weights, inputs, materialize_grads=True) for x in (ours, theirs)
    )
    largest = max(gradient.abs().max() for gradient in b)
    for one, other in zip(a, b, strict=True):
        assert (one - other).norm() <= 1e-4 * other.norm() + 1e-6 * largest


def test_published_parameter_counts():
    assert count(tganv2.Generator(64, 1)) == 6_420_420
    assert count(tganv2.Discriminators(1)) == 7_485_060


def test_tganv2_generator_equals_the_plain_formulas():
    net, noise = tganv2.Generator(64, 3).double(), torch.rand(2, 256).double()
    kept = [torch.tensor([0, 4]), torch.tensor([1]), torch.tensor([0])]
    ours = net.pyramid(net.states(noise, 5), kept)
    assert_same(ours, plain.generate(net, noise, 5, kept), net.parameters())
    whole = net.eval().render(net.states(noise, 2).flatten(0, 1))
    assert_same([whole], [plain.generate(net, noise, 2)], net.parameters())


def test_tganv2_discriminators_and_penalty_equal_the_plain_formulas():
    net, kept = (
        tganv2.Discriminators(1).double(),
        [torch.arange(0, 20, 4), torch.tensor([0, 4]), torch.tensor([1])],
    )
    clips = [
        x.requires_grad_() for x in tganv2.real_pyramid(torch.rand(1, 20, 1, 64, 64).double(), kept)
    ]
    assert [x.shape[1::2] for x in clips] == [(20, 8), (5, 16), (2, 32), (1, 64)]
    ours, theirs = net(clips), plain.discriminate(net, clips)
    penalties = [squared_slopes(logits, clips) for logits in (ours, theirs)]
    assert_same([ours, penalties[0]], [theirs, penalties[1]], [*net.parameters(), *clips])


@pytest.mark.parametrize("frames", [1, 2, 3])
def test_bfloat16_weight_gradients_are_sound_on_two_frames_too(frames):
    clips, weight = (
        torch.randn(8, frames, 16, 16, 32),
        torch.randn(32, 32, 3, 3, 3, requires_grad=True),
    )
    with torch.autocast("cpu", torch.bfloat16):
        ours = video_conv(clips, weight, None)
    theirs = F.conv3d(clips.movedim(-1, 1), weight, padding=1)
    a, b = (torch.autograd.grad(y.float().square().sum(), weight)[0] for y in (ours, theirs))
    assert (a - b).norm() < 0.01 * b.norm()


@given(st.integers(3, 60), st.integers(0, 999))
def test_every_level_keeps_a_frame(frames, seed):
    for kept in draw_kept(np.random.default_rng(seed), frames):
        assert 0 <= kept.min() <= kept.max() < frames
        assert set(np.diff(kept)) <= {4}
        frames = len(kept)


def test_progan_fades_in_as_the_plain_formula_does():
    net, latent, fade = progan.Generator((16, 16, 8), 3), torch.randn(2, 512), torch.tensor([0.3])
    assert_same(
        [net(latent, 2, fade)], [plain.progan_generate(net, latent, 2, fade)], net.parameters()
    )


def test_a_new_progan_level_starts_as_the_old_one():
    critic, images = progan.Discriminator((16, 16, 8), 1), torch.randn(4, 1, 16, 16)
    torch.testing.assert_close(
        critic(images, 2, torch.zeros(1)), critic(F.avg_pool2d(images, 2), 1)
    )
    torch.testing.assert_close(critic(images, 2, groups=2)[:2], critic(images[:2], 2))


def test_plugin_equals_the_plain_formula():
    net, noise, index = (
        mevgan.Plugin().double(),
        torch.randn(2, 2047).double(),
        torch.arange(8.0).double(),
    )
    assert_same([net(noise, index)], [plain.plugin(net, noise, index)], net.parameters())


@pytest.mark.parametrize("frames", [3, 8, 21])
def test_video_discriminator_fits_any_length(frames):
    net = mevgan.VideoDiscriminator(frames)
    assert net(torch.randn(2, frames, 512)).shape == (2,)
    assert (net.out.in_features == 27) == (frames <= 8)


def test_trunk_equals_timms_resnet():
    resnet, images = network(RESNET), torch.rand(2, 3, 64, 64)
    expected = resnet.forward_features((images - 0.45) / 0.226)
    torch.testing.assert_close(Trunk(resnet, 4)(images)[-1], expected, atol=1e-3, rtol=1e-3)


def test_training_batches_leave_no_trace_in_statistics():
    norm = BatchNorm(2)
    norm(torch.full((4, 2, 3, 3), torch.nan))
    assert norm.mean.tolist() == [0, 0]


def test_augmentation_moves_all_frames_of_a_clip_alike():
    clips = torch.rand(1, 1, 1, 8, 8).expand(8, 3, 1, 8, 8)
    turned = oriented(clips, torch.arange(8))
    assert len(turned[:, 0].unique(dim=0)) == 8
    assert torch.equal(turned[0], clips[0])
    assert torch.equal(turned[1], clips[0].flip(-1))
    moved = shifted(clips, torch.tensor([[2, -1]] * 8))
    assert torch.equal(moved[..., 2:, :-1], clips[..., :-2, 1:])


@given(st.lists(st.integers(3, 700), min_size=1, max_size=8), st.integers(0, 999))
def test_sparse_frames_are_never_repeated(lengths, seed):
    positions = sparse_positions(np.random.default_rng(seed), np.array(lengths), 3)
    assert (np.diff(positions, prepend=-1, append=np.array(lengths)[:, None]) > 0).all()


@pytest.mark.parametrize("shape", [(32, 200), (200, 32)])
def test_orthogonalising_matches_the_singular_value_decomposition(shape):
    matrix = torch.randn(shape)
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    inner = left.T @ orthogonalised(matrix) @ right.T
    torch.testing.assert_close(inner, torch.eye(32), atol=0.35, rtol=0)
