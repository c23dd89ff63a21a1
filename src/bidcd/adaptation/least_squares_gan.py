"""The losses of a least-squares GAN, whose discriminator scores real patches as 1 and fake ones as 0."""

from torch import Tensor, nn


def discriminator_loss(fake_scores: Tensor, real_scores: Tensor) -> Tensor:
    return (fake_scores.square().mean() + (real_scores - 1).square().mean()) / 2


def adversarial_loss(discriminator: nn.Module, *fake: Tensor) -> Tensor:
    """Compute the generator's loss on some fakes. Its gradient does not reach the discriminator's weights."""
    discriminator.requires_grad_(False)
    scores: Tensor = discriminator(*fake)
    discriminator.requires_grad_(True)
    return (scores - 1).square().mean()
