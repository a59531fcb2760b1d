"""Runs of a rule side by side: who lies, what is read, who hears whom, and the loop over steps."""
