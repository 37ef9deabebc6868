"""The gateway daemon and its engine."""
