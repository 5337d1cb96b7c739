"""What a player asks for, and whether it still makes sense when it arrives."""

from dataclasses import dataclass

from sweep_arcade.live_game import LiveGame
from sweep_arcade.record import Action
from sweep_arcade.refusals import Invalid, NotAllowed
from sweep_core.game.geometry import Cell
from sweep_core.game.position import FLAGGED


@dataclass(frozen=True)
class Command:
    """A move as the player requested it."""

    action: Action
    row: int | None = None
    col: int | None = None
    flagged: bool | None = None
    request_id: str | None = None
    revision: int | None = None

    @property
    def move(self) -> str:
        return f"{self.action} {self.row} {self.col} {self.flagged}"

    def repeats(self, earlier_move: str | None) -> bool:
        """Whether this is a retry of `earlier_move`, the move stored under its request id."""
        if earlier_move not in (None, self.move):
            raise NotAllowed("that request id was used for another move")
        return earlier_move is not None

    def checked_cell(self, game: LiveGame) -> Cell | None:
        """The move's cell, if it has one. Raises if the move no longer fits the game."""
        match, revision = game.match, game.match.progress.revision
        if self.revision not in (None, revision):
            raise NotAllowed(f"revision {self.revision} is stale; the board is at {revision}")
        if self.action is Action.UNDO and game.disclosed and not match.is_race:
            raise NotAllowed("there is no undo once the mines have been shown")
        if self.row is None or self.col is None:
            return None
        if not match.shape.contains(self.col, self.row):
            raise Invalid(
                f"row {self.row}, col {self.col} is off the board: rows are 0 to "
                f"{match.shape.height - 1} and cols 0 to {match.shape.width - 1}"
            )
        cell = match.shape.cell(self.col, self.row)
        if self.flagged == (match.player.game.view[cell] == FLAGGED):
            raise NotAllowed(f"that cell {'already has a' if self.flagged else 'has no'} flag")
        return cell
