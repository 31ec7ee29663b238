"""The fit without pixels of each type of response, and the scores that it leaves for the noise to explain."""
