"""Information, likelihoods, discriminants and resampling, as functions on arrays."""
