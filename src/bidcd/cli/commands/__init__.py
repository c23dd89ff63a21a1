"""One module per command, each with `register(app)`. They import heavy libraries only when they run."""
