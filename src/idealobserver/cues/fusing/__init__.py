"""Whether an observer fused cues optimally."""
