"""The leaderboard's site. It is made to be published, so it holds no handwriting."""
