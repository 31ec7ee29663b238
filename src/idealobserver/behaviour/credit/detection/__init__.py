"""How well ratings tell two states apart: the ROC, d_a, the ratio of spreads and the area."""
