"""A contest on Ray: workers that own boards, and the driver that shares out the seats."""
