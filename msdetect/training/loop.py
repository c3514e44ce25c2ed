"""The one training loop."""

import math
import pickle
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from msdetect.core.errors import InputError
from msdetect.core.files import atomic
from msdetect.core.notes import inform
from msdetect.core.progress import advance
from msdetect.training.crops import Cropper
from msdetect.training.muon import Muon
from msdetect.training.recipe import Recipe

_SAVE_EVERY_SECONDS = 20.0
_WARM_UP = 0.04


@dataclass
class Run:
    """How far training is."""

    steps: int = 0
    seconds: float = 0.0
    checks: int = 0
    least_error: float = math.inf
    best: dict[str, Tensor] = field(default_factory=dict)

    def history(self, plants: int, device: str, weights: str, seed: int) -> dict[str, str | float | int]:
        """For a card's `training`."""
        return {
            "date": date.today().isoformat(),
            "plants": plants,
            "steps": self.steps,
            "seconds": round(self.seconds),
            "device": device,
            "weights": weights,
            "seed": seed,
        }


def fit(
    network: nn.Module,
    crops: Cropper,
    recipe: Recipe,
    *,
    seed: int = 0,
    state: Path | None = None,
    error: Callable[[], float] | None = None,
    stage: str = "Training",
) -> Run:
    """Train in place. A run resumes from the file `state`. With `error`, the weights that made it least are kept."""
    device = next(network.parameters()).device.type
    network.to(memory_format=torch.channels_last)
    in_bfloat16 = _has_bfloat16(device)
    optimisers = _optimisers(network, recipe, torch.bfloat16 if in_bfloat16 else torch.float32)
    weights = list(network.parameters())
    run = _resume(state, network, optimisers) if state and state.exists() else Run()
    steps = recipe.steps_for(crops.crops_per_epoch)
    started = time.monotonic() - run.seconds
    saved = run.seconds

    def progress() -> float:
        return max(run.steps / (steps or math.inf), run.seconds / (60 * (recipe.minutes or math.inf)))

    while progress() < 1:
        advance(stage, progress(), 1)
        rng = np.random.default_rng([seed, run.steps])  # A resumed run draws the crops that it would have drawn.
        torch.manual_seed(int(rng.integers(2**63)))
        for group in (group for optimiser in optimisers for group in optimiser.param_groups):
            group["lr"] = recipe.rate * _rate_factor(recipe.schedule, progress())
        batch = crops.batch(rng, progress())
        if not network.training:
            network.train()
        with torch.autocast(device, torch.bfloat16, enabled=in_bfloat16):
            loss = network.loss(batch)
        loss.backward()
        nn.utils.clip_grad_norm_(weights, 10.0)
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()
        run.steps, run.seconds = run.steps + 1, time.monotonic() - started
        if error and int(progress() * recipe.checks) > max(run.checks, recipe.first_check - 1):
            _keep_if_best(run, network, error(), int(progress() * recipe.checks))
        if state and run.seconds - saved > _SAVE_EVERY_SECONDS:
            saved = run.seconds
            # A full cache only costs the ability to resume. torch reports one as a fault of its own.
            with suppress(OSError, RuntimeError), atomic(state) as unfinished:
                torch.save([vars(run), network.state_dict(), [one.state_dict() for one in optimisers]], unfinished)
    advance(stage, 1, 1)
    if run.best:
        network.load_state_dict(run.best)
    if not all(weight.isfinite().all() for weight in network.parameters()):
        raise InputError("Training diverged. Check the labels with `msdetect info`, or try another --seed.")
    network.eval()
    return run


def _keep_if_best(run: Run, network: nn.Module, error: float, checks: int) -> None:
    run.checks = checks
    if error <= run.least_error:
        run.least_error, run.best = error, {name: tensor.clone() for name, tensor in network.state_dict().items()}


def _optimisers(network: nn.Module, recipe: Recipe, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    # Muon suits the inner convolutions, not those that read the bands or give a single map.
    inner = [w for w in weights if recipe.optimiser == "muon" and w.ndim > 1 and min(w.shape[:2]) >= 16]
    rest = [weight for weight in weights if not any(weight is other for other in inner)]
    decays_all = recipe.schedule == "stepped"  # As PlotCounter's authors train; elsewhere gains and biases are spared.
    groups = [
        {"params": [weight for weight in rest if weight.ndim > 1], "weight_decay": recipe.decay},
        {"params": [weight for weight in rest if weight.ndim <= 1], "weight_decay": recipe.decay * decays_all},
    ]
    if recipe.optimiser == "sgd":
        return [torch.optim.SGD(groups, recipe.rate, recipe.momentum)]
    adamw = torch.optim.AdamW(groups, recipe.rate, betas=(recipe.momentum, 0.99), fused=True)
    return [adamw, Muon(inner, recipe.rate, recipe.momentum, recipe.decay, dtype)] if inner else [adamw]


def _rate_factor(schedule: str, progress: float) -> float:
    if schedule == "stepped":
        return 0.1 ** int(progress / 0.4)
    falling = 1 - 0.99 * progress if schedule == "linear" else (1 + math.cos(math.pi * progress)) / 2
    return falling * min(1, 0.05 + progress / _WARM_UP)


def _has_bfloat16(device: str) -> bool:
    """Only in hardware: emulated, it is many times slower than single precision."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def _resume(state: Path, network: nn.Module, optimisers: list[torch.optim.Optimizer]) -> Run:
    try:
        run, weights, moments = torch.load(state, map_location="cpu", weights_only=True)
    except (RuntimeError, pickle.UnpicklingError, EOFError, OSError):
        return Run()
    network.load_state_dict(weights)
    for optimiser, own in zip(optimisers, moments):
        optimiser.load_state_dict(own)
    inform("training-resumed", "Resuming an interrupted run at step {step}.", step=run["steps"])
    return Run(**run)
