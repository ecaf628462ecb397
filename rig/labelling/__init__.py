"""The way from a user's recordings and labels to passes that a network can learn from."""
