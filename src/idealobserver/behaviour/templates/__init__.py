"""Classification images and Bubbles: credit for every pixel."""
