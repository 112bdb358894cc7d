"""What algorithms share: networks, distributions, returns, normalisers and optimisers."""
