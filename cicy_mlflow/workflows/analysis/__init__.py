"""Workflows that read datasets and runs: exploration, comparison and the leaderboard."""
