"""Model files and pickles. The schemas name classes as text, so this package imports none of the others."""
