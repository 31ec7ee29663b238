"""What a person sees in random dots: the slow-and-smooth model."""
