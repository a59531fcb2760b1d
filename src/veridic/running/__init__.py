"""`run`: a simulated episode or a recording, the checks of its readings, and the result."""
