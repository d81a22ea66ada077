"""Windows, bases, whitening and the training-free metrics."""
