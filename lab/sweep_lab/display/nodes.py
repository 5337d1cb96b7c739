"""The use of a node, as a row of a table."""

from sweep_farm.nodes import NodeUse

NODE_HEADINGS = "node", "workers", "cores", "cores used", "awaiting a core", "machine busy"


def node_row(node: NodeUse) -> list[str]:
    return [
        node["node"],
        f"{node['workers']:,}",
        f"{node['cores']:g}",
        f"{node['cores_used']:.2f}",
        f"{node['awaiting_a_core']:.0%}",
        f"{node['machine_busy']:.0%}",
    ]
