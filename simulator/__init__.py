"""A simulated room that speaks Modbus and SNMP."""
