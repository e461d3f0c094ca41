"""The network of Eq. 5, the losses, and the training loop."""
