"""The learning loop, the agent that it updates, and action selection."""
