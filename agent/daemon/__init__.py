"""The shell around the engine: its clock, its schedule and its outputs."""
