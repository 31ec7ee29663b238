"""Reading the tables that researchers bring."""
