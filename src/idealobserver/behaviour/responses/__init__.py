"""The types of response: telling which one a column holds, and how each is modelled and simulated."""
