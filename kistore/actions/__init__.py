"""The commands that change a store, from checked input to one commit."""
