"""Worked studies, written with the public interface."""
