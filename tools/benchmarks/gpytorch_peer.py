"""gp_posterior in GPyTorch, by Cholesky at every size, as Kiln does it."""

from collections.abc import Callable

import gpytorch
import torch

Tensors = dict[str, torch.Tensor]
TESTS_AT_ONCE = 8192  # so that memory does not grow with the square of their number


class Model(gpytorch.models.ExactGP):  # type: ignore[misc]
    def __init__(self, points: torch.Tensor, targets: torch.Tensor) -> None:
        any_noise = gpytorch.constraints.Positive()
        super().__init__(points, targets, gpytorch.likelihoods.GaussianLikelihood(noise_constraint=any_noise))
        self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel())

    def forward(self, points: torch.Tensor) -> gpytorch.distributions.MultivariateNormal:
        return gpytorch.distributions.MultivariateNormal(torch.zeros_like(points[..., 0]), self.kernel(points))


def exact_posterior(
    x: Tensors, noise: float, lengthscale: float, variance: float, min_variance: float
) -> Callable[[], Tensors]:
    model = Model(x["x_train"], x["y_train"][..., 0]).to(x["x_train"])
    model.likelihood.noise = noise
    model.kernel.outputscale = variance
    model.kernel.base_kernel.lengthscale = lengthscale

    def posterior() -> Tensors:
        model.train().eval()  # drops the factor that the last call cached
        with torch.no_grad(), gpytorch.settings.fast_computations(False, False, False), gpytorch.settings.debug(False):
            parts = [model(tests) for tests in x["x_test"].split(TESTS_AT_ONCE, dim=1)]
            return {
                "mean": torch.cat([part.mean for part in parts], dim=1)[..., None],
                "var": torch.cat([part.variance for part in parts], dim=1).clamp_min(min_variance),
            }

    return posterior
