"""Reading and writing users' files, one format to a module. Nothing here imports torch."""
