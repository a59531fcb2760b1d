"""Networks say who hears whom at each step. One file per kind."""
