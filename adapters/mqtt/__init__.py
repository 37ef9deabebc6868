"""Publishing to the broker. Importing this package does not import paho."""
