"""Whether an observer inferred if two cues had one cause."""
