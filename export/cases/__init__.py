"""Steady cases of a room, from CFD, the simulator or history, and the field and advice models that they teach."""
