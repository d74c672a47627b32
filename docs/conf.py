"""Sphinx settings."""

import skgmn

project = "skgmn"
copyright = "2026, the skgmn developers"
release = skgmn.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
exclude_patterns = ["_build"]
default_role = "py:obj"
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_ivar = True
napoleon_use_rtype = False
strip_signature_backslash = True  # makes napoleon escape the underscore that ends an attribute
