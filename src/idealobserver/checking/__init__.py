"""How a file or a study is read."""
