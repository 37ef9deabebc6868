"""Score bundles beside their baselines."""
