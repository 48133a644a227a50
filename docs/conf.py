"""Sphinx's settings. From the repository's root: sphinx-build -W -c docs . build/site

The root is the source folder, so that one relative link serves both the site and the repository.
"""

import importlib.metadata
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "_site"))

project = "sweeplab"
release = importlib.metadata.version("sweeplab")
copyright = "The sweeplab developers"

root_doc = "docs/index"
include_patterns = ["docs/**", "README.md", "CHANGELOG.md", "*/README.md"]
exclude_patterns = [".*", "build"]

extensions = ["myst_parser", "examples", "mathml", "reference"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4
default_role = "literal"
smartquotes_action = "D"  # dashes only, since docstrings quote values that a reader may copy

html_theme = "pydata_sphinx_theme"
html_title = f"sweeplab {release}"
html_math_renderer = "mathml"
html_static_path = ["_site/static"]
html_extra_path = ["_site/index.html"]
html_css_files = ["site.css"]
html_copy_source = False
html_use_index = False
html_sidebars = {"docs/index": []}
html_theme_options = {"secondary_sidebar_items": ["page-toc"], "show_toc_level": 2}
