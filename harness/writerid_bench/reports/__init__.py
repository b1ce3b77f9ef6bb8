"""Reports on a workspace's results: the leaderboard, comparisons and the papers' figures."""
