"""Several participants: who they are, and what the analyses of behaviour say of them all."""
