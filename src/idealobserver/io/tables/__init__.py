"""Files of any format as a table of cells."""
