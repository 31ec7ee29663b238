"""The population model: each participant's parameters are drawn from a normal distribution."""
