"""What every network shares: the training loop, stored weights, export and serving."""
