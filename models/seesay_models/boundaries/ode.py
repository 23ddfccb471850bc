"""A latent state for each cell, integrated over the real time between frames (CMSTR-ODE, eq. 1 and 2)."""

import hashlib
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from seesay_models.boundaries.networks import CELLS, CELLS_PER_SIDE, STATE_WIDTH
from seesay_models.boundaries.signals import SIGNALS
from seesay_models.boundaries.tracker import TURN_THRESHOLD
from seesay_models.errors import ModelError
from seesay_models.runtime.network import ExportSpec, Runtime

SHIPPED_WEIGHTS = Path(__file__).with_name("weights.safetensors")
# One Runge-Kutta step is stable this far, and a longer gap says no more about the motion before it.
MAX_STEP_S = 1.0


class BoundaryOde(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.drift = nn.Sequential(
            nn.Linear(STATE_WIDTH, STATE_WIDTH), nn.Tanh(), nn.Linear(STATE_WIDTH, STATE_WIDTH), nn.Tanh()
        )
        self.predict = nn.Linear(STATE_WIDTH, SIGNALS)
        evidence_width = 2 * 3 * SIGNALS + 2
        self.observe = nn.GRUCell(evidence_width, STATE_WIDTH)
        self.heads = nn.Sequential(nn.Linear(STATE_WIDTH + evidence_width, 64), nn.ReLU(), nn.Linear(64, 2))
        # It is kept with the weights because labelled footage sets both.
        self.turn_threshold = nn.Buffer(torch.tensor(TURN_THRESHOLD))
        places = torch.cartesian_prod(torch.arange(CELLS_PER_SIDE), torch.arange(CELLS_PER_SIDE))
        neighbours = ((places[:, None] - places).abs().amax(-1) <= 1).float()
        self.neighbourhood = nn.Buffer(neighbours / neighbours.sum(1, keepdim=True), persistent=False)
        self.on_edge_row = nn.Buffer((places[:, :1] % (CELLS_PER_SIDE - 1) == 0).float(), persistent=False)

    @classmethod
    def load(cls, weights: Path = SHIPPED_WEIGHTS) -> "BoundaryOde":
        model = cls()
        try:
            model.load_state_dict(load_file(weights))
        except (OSError, RuntimeError, SafetensorError) as error:
            raise ModelError(f"{weights} is not a weights file from `seesay models train-boundaries`.") from error
        return model.eval().requires_grad_(False)

    @staticmethod
    def initial_state(streams: int = 1) -> Tensor:
        return torch.zeros(streams, CELLS, STATE_WIDTH)

    def forward(self, state: Tensor, elapsed_s: Tensor, signals: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """One frame of each stream. Returns the state, start and end logits, and the prediction error.

        Start says that something is really happening in a cell; end, that what was going on there broke off.
        """
        step_s = elapsed_s.clamp(max=MAX_STEP_S)[:, None, None]
        state = self._integrated(state, step_s)
        error = signals - self.predict(state)
        own = torch.cat([signals, error], -1)
        evidence = torch.cat(
            [
                own,
                self.neighbourhood @ own,
                own.mean(1, keepdim=True).expand_as(own),
                step_s.expand(-1, CELLS, 1),
                self.on_edge_row.expand(len(state), -1, -1),
            ],
            -1,
        )
        state = self.observe(evidence.flatten(0, 1), state.flatten(0, 1)).view_as(state)
        return state, self.heads(torch.cat([state, evidence], -1)), error

    def _slope(self, state: Tensor) -> Tensor:
        return self.drift(state) - state

    def _integrated(self, state: Tensor, step_s: Tensor) -> Tensor:
        """One step of Runge and Kutta's 3/8 rule, written out because a solver's checks cannot be exported."""
        first = step_s * self._slope(state)
        second = step_s * self._slope(state + first / 3)
        third = step_s * self._slope(state + second - first / 3)
        fourth = step_s * self._slope(state + first - second + third)
        return state + (first + 3 * (second + third) + fourth) / 8

    @torch.no_grad()
    def on_arrays(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """As its export is called."""
        return [output.numpy() for output in self(*map(torch.from_numpy, inputs))]

    def exported(self, runtime: Runtime) -> Path:
        def examples() -> list[tuple[Tensor, ...]]:
            return [(torch.rand(1, CELLS, STATE_WIDTH), torch.rand(1), torch.rand(1, CELLS, SIGNALS)) for _ in range(2)]

        digest = hashlib.sha256(save(self.state_dict())).hexdigest()[:12]
        return runtime.exported(ExportSpec("boundaries", f"boundaries-{digest}", lambda: self, examples))
