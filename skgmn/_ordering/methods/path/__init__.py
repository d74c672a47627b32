"""The path method: each row follows from those before it."""
