"""What the figures and reports of all analyses share: the canvas, the style, page parts and HTML."""
