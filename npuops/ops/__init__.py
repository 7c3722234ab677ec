"""The operators as a PyTorch user calls them: checks, casts and reductions around `native`."""
