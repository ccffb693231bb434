"""How a statement is run. Nothing here knows what the statements mean."""
