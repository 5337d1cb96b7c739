"""Who holds how many boards at which shard."""

from collections.abc import Mapping
from itertools import accumulate, cycle, pairwise

# Board ids by shard URL.
Holdings = dict[str, list[str]]


def _edges(total: int, weights: list[int]) -> list[tuple[int, int]]:
    """`range(total)` cut into consecutive stretches in proportion to `weights`."""
    whole = sum(weights)
    return list(pairwise(total * upto // whole for upto in accumulate(weights, initial=0)))


def share_seats(boards: int, caps: Mapping[str, int], workers: int) -> list[dict[str, int]]:
    """For each worker, its seats by shard. They are consecutive, so it talks to few shards."""
    shards = dict(zip(caps, _edges(boards, list(caps.values())), strict=True))
    return [
        {
            url: overlap
            for url, (start, end) in shards.items()
            if (overlap := min(end, last) - max(start, first)) > 0
        }
        for first, last in _edges(boards, [1] * workers)
    ]


def share_boards(boards: Holdings, shares: list[dict[str, int]]) -> list[Holdings]:
    """Boards already dealt, for each worker in proportion to its seats at their shard."""
    holdings: list[Holdings] = [{} for _ in shares]
    for url, board_ids in boards.items():
        seats = [worker for worker, share in enumerate(shares) for _ in range(share.get(url, 0))]
        for board_id, worker in zip(board_ids, cycle(seats or [0])):
            holdings[worker].setdefault(url, []).append(board_id)
    return holdings
