"""Attack strategies. A liar claims a belief, and each rule turns that into its own kind of message."""
