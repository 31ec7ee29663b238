"""Whether what a region holds beyond the stimulus predicts the response."""
