"""The learner's game as a Gymnasium environment. Importing this registers it.

gymnasium.make("sweep_farm.learner.environment:Sweepfarm/Minesweeper-v0", board="expert")
"""

from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep_core.errors import InputError
from sweep_core.game.geometry import parse_shape
from sweep_core.game.layout import FirstClick
from sweep_core.game.position import COVERED, EXPLODED, Position
from sweep_farm.learner.rewards import RewardedGame, check_playable

try:
    import gymnasium
except ModuleNotFoundError as error:
    error.add_note("The environment needs the gym extra: pip install 'sweepfarm[gym]'")
    raise

Observation = NDArray[np.uint8]
Info = dict[str, Any]


class MinesweeperEnv(gymnasium.Env[Observation, np.int64]):
    """Classic Minesweeper. An observation holds 0 to 8, 9 for covered or 11 for a mine, by cell.

    An agent that keeps choosing open cells is cut off after as many moves as the board has cells.

    Args:
        board: A board's name, such as "expert", or `WxH/M`.
        first_click: "safe" for no mine under it, "opening" for none around it either, or "none".
        render_mode: "ansi" to have `render` return the board as text, or None.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self, board: str = "beginner", first_click: str = "safe", render_mode: str | None = None
    ) -> None:
        if (rule := first_click.strip().lower()) not in list(FirstClick):
            raise InputError(f"first_click is one of {', '.join(FirstClick)}, not {first_click!r}")
        if render_mode not in (None, "ansi"):
            raise InputError(f"render_mode is 'ansi' or None, not {render_mode!r}")
        self.shape, self.rule, self.render_mode = parse_shape(board), FirstClick(rule), render_mode
        check_playable(self.shape, self.rule)
        self._grid = self.shape.height, self.shape.width
        self.observation_space = gymnasium.spaces.Box(0, EXPLODED, self._grid, np.uint8)
        self.action_space = gymnasium.spaces.Discrete(self.shape.cells)

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        """Start a game, and return its observation and an info of `action_mask` and `won`.

        Args:
            seed: Makes the layouts of this and later games repeatable.
            options: Ignored.
        """
        super().reset(seed=seed)
        rng = Random(int(self.np_random.integers(2**63)))
        self._game, self._moves = RewardedGame(self.shape, rng, self.rule), 0
        return self._observe()

    def step(self, action: np.int64) -> tuple[Observation, float, bool, bool, Info]:
        """Reveal a cell, for a reward of +10 if safe, -10 if a mine, and 0 if already open.

        Args:
            action: The cell, as `y * width + x`.
        """
        if not 0 <= action < self.shape.cells:
            raise InputError(f"an action is a cell from 0 to {self.shape.cells - 1}, not {action}")
        reward = self._game.reveal(int(action))
        self._moves += 1
        board, info = self._observe()
        truncated = self._moves >= self.shape.cells and not self._game.over
        return board, reward, self._game.over, truncated, info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return "\n".join(Position(self.shape, bytes(self._game.view)).rows())

    def _observe(self) -> tuple[Observation, Info]:
        cells = np.array(self._game.view, np.uint8)
        info = {"action_mask": (cells == COVERED).view(np.int8), "won": self._game.won}
        return cells.reshape(self._grid), info


gymnasium.register("Sweepfarm/Minesweeper-v0", f"{__name__}:{MinesweeperEnv.__name__}")
