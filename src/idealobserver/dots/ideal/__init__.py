"""What random dots offer: ideal observers and their exact accuracy."""
