"""Agents as real processes: keys, the protocol, its transport, and a whole team on one machine."""
