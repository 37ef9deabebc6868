"""Modbus TCP, RTU and RTU over TCP. Only the four read functions exist here."""
