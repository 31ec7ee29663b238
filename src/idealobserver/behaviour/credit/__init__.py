"""Which features were informative, which the observer used, and how efficiently."""
