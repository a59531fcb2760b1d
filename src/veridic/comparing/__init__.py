"""`compare`: rules × attacks × settings, over many simulated trials."""
