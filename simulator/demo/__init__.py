"""The demo: a broker, a room and the real daemon, through one CRAC stop."""
