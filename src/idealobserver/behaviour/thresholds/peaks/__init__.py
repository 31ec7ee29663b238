"""Responses that rise and fall again with the level, as judgements of simultaneity do."""
