"""Train bundles from history."""
