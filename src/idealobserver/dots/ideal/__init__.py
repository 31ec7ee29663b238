"""What random dots offer: ideal observers and their thresholds."""
