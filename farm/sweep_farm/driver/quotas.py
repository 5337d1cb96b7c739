"""How many boards each worker keeps open at each shard."""

from collections.abc import Mapping
from itertools import accumulate, cycle, pairwise

from sweep_farm.worker.context import BoardsByShard


def _edges(total: int, weights: list[int]) -> list[tuple[int, int]]:
    """`range(total)` cut into consecutive stretches in proportion to `weights`."""
    whole = sum(weights)
    return list(pairwise(total * upto // whole for upto in accumulate(weights, initial=0)))


def share_quotas(boards: int, caps: Mapping[str, int], workers: int) -> list[dict[str, int]]:
    """Each worker's quota by shard. Shares are consecutive, so a worker talks to few shards."""
    shards = dict(zip(caps, _edges(boards, list(caps.values())), strict=True))
    return [
        {
            url: overlap
            for url, (start, end) in shards.items()
            if (overlap := min(end, last) - max(start, first)) > 0
        }
        for first, last in _edges(boards, [1] * workers)
    ]


def share_boards(boards: BoardsByShard, shares: list[dict[str, int]]) -> list[BoardsByShard]:
    """Divide boards already dealt among the workers, in proportion to their quotas there."""
    shared: list[BoardsByShard] = [{} for _ in shares]
    for url, board_ids in boards.items():
        slots = [worker for worker, share in enumerate(shares) for _ in range(share.get(url, 0))]
        for board_id, worker in zip(board_ids, cycle(slots or [0])):
            shared[worker].setdefault(url, []).append(board_id)
    return shared
