"""The outside world: devices, the broker, files and systemd."""
