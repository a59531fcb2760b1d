"""Running a rule: on simulated trials, on recorded episodes, or as one streaming agent."""
