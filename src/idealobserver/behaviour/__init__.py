"""What an observer used: credit, weights, efficiency and simulation."""
