"""Read the files that CFD tools write, and put their temperatures on one grid."""
