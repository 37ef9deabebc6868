"""SNMP v1, v2c and v3. Only GET, GETNEXT and GETBULK are ever sent."""
