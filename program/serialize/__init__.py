"""Programs in files. `docs/file-format.md` is the specification; version 1 never changes."""
