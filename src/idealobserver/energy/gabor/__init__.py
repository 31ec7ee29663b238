"""Local motion energy for any video, from Gabor filters in space and time."""
